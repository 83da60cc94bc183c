// Integrates 4 / (1 + x * x) over [0, 1] with one MPI rank per device, through OpenCL.
//
//   mpicc pi.c -lOpenCL -o pi
//   mpirun -n 2 --bind-to core zeolite run --device cpu -- ./pi
//
// The ranks of a node take its devices in turn. On the CPU each rank uses just the cores that MPI
// has bound it to, and all ranks share one cache of compiled code.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>

#define ITEMS 4096
#define STEPS 1024
#define MAX_DEVICES 64

static const char *source =
    "kernel void integrate(global double *sums, int steps, double width) {\n"
    "    double sum = 0;\n"
    "    for (int step = 0; step < steps; step++) {\n"
    "        double x = (get_global_id(0) * steps + step + 0.5) * width;\n"
    "        sum += 4 / (1 + x * x);\n"
    "    }\n"
    "    sums[get_global_id(0) - get_global_offset(0)] = sum * width;\n"
    "}\n";

static cl_int status;

#define CHECK(statement)                                              \
    do {                                                              \
        statement;                                                    \
        if (status != CL_SUCCESS) {                                   \
            fprintf(stderr, "%s gave %d\n", #statement, status);      \
            MPI_Abort(MPI_COMM_WORLD, 1);                             \
        }                                                             \
    } while (0)

static cl_device_id choose_device(void) {
    MPI_Comm node;
    int rank_on_node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank_on_node);
    MPI_Comm_free(&node);

    // Of the devices that are of the first one's kind, so that no rank is left on a slower CPU.
    cl_platform_id platform;
    cl_device_id devices[MAX_DEVICES];
    cl_device_type type;
    cl_uint count;
    CHECK(status = clGetPlatformIDs(1, &platform, NULL));
    CHECK(status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, devices, NULL));
    CHECK(status = clGetDeviceInfo(devices[0], CL_DEVICE_TYPE, sizeof type, &type, NULL));
    CHECK(status = clGetDeviceIDs(platform, type, MAX_DEVICES, devices, &count));
    return devices[rank_on_node % (count < MAX_DEVICES ? count : MAX_DEVICES)];
}

static double integrate(cl_device_id device, int rank, int ranks) {
    static double sums[ITEMS];
    const size_t offset = (size_t)rank * ITEMS, size = ITEMS;
    const int steps = STEPS;
    const double width = 1.0 / ITEMS / STEPS / ranks;

    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    cl_mem buffer;
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    CHECK(queue = clCreateCommandQueueWithProperties(context, device, NULL, &status));
    CHECK(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
    CHECK(status = clBuildProgram(program, 1, &device, "", NULL, NULL));
    CHECK(kernel = clCreateKernel(program, "integrate", &status));
    CHECK(buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, &status));
    CHECK(status = clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(status = clSetKernelArg(kernel, 1, sizeof steps, &steps));
    CHECK(status = clSetKernelArg(kernel, 2, sizeof width, &width));
    CHECK(status = clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &size, NULL, 0, NULL, NULL));
    CHECK(status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL));
    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    double total = 0;
    for (int i = 0; i < ITEMS; i++) total += sums[i];
    return total;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    cl_device_id device = choose_device();
    char name[256];
    cl_uint units;
    CHECK(status = clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    CHECK(status = clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    printf("rank %d: %s, compute units: %u\n", rank, name, units);

    double part = integrate(device, rank, ranks), pi;
    MPI_Allreduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    int right = fabs(pi - 3.14159265358979324) < 1e-10;
    if (rank == 0) printf("pi = %.12f, which is %s\n", pi, right ? "right" : "WRONG");
    MPI_Finalize();
    return !right;
}
