// The smallest OpenCL program: it squares numbers on the first device of the platform Zeolite.
//
//   cc squares.c -lOpenCL -o squares
//   zeolite run -- ./squares
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 10000

static const char *source = "kernel void square(global int *out) {\n"
                            "    int i = get_global_id(0);\n"
                            "    out[i] = i * i;\n"
                            "}\n";

static cl_int status;

#define CHECK(statement)                                          \
    do {                                                          \
        statement;                                                \
        if (status != CL_SUCCESS) {                               \
            fprintf(stderr, "%s gave %d\n", #statement, status);  \
            exit(1);                                              \
        }                                                         \
    } while (0)

static cl_platform_id find_zeolite(void) {
    cl_platform_id platforms[16];
    cl_uint count;
    CHECK(status = clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256];
        CHECK(status = clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strcmp(name, "Zeolite") == 0) return platforms[i];
    }
    fprintf(stderr, "there is no platform Zeolite\n");
    exit(1);
}

int main(void) {
    static cl_int squares[COUNT];
    const size_t size = COUNT;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    cl_mem buffer;
    CHECK(status = clGetDeviceIDs(find_zeolite(), CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    CHECK(queue = clCreateCommandQueueWithProperties(context, device, NULL, &status));
    CHECK(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
    if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "the kernel does not build:\n%s\n", log);
        return 1;
    }
    CHECK(kernel = clCreateKernel(program, "square", &status));
    CHECK(buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof squares, NULL, &status));
    CHECK(status = clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
    CHECK(status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof squares, squares, 0, NULL, NULL));

    int right = 0;
    for (int i = 0; i < COUNT; i++) right += squares[i] == i * i;
    printf("%d of %d results are right\n", right, COUNT);

    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return right != COUNT;
}
