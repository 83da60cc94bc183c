// Builds the SPIR-V on standard input through Unified Runtime, and checks unified_runtime.cl's kernel.
#include <ur_api.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <vector>

#define CHECK(call) \
    if (const ur_result_t result = (call); result != UR_RESULT_SUCCESS) { \
        std::fprintf(stderr, "%s gives %d\n", #call, result); \
        std::exit(1); \
    }

int main() {
    const std::vector<char> spirv{std::istreambuf_iterator<char>(std::cin), {}};
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    ur_queue_handle_t queue;
    CHECK(urLoaderInit(0, nullptr));
    CHECK(urAdapterGet(1, &adapter, nullptr));
    CHECK(urPlatformGet(adapter, 1, &platform, nullptr));
    CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, nullptr));
    CHECK(urContextCreate(1, &device, nullptr, &context));
    CHECK(urProgramCreateWithIL(context, spirv.data(), spirv.size(), nullptr, &program));
    CHECK(urProgramBuild(context, program, ""));
    CHECK(urKernelCreate(program, "reverse", &kernel));
    CHECK(urQueueCreate(context, device, nullptr, &queue));

    const size_t offset = 0, items = 1024, group = 32;
    const int addend = 100;
    std::vector<int> results(items);
    void *out;
    CHECK(urUSMDeviceAlloc(context, device, nullptr, nullptr, items * sizeof(int), &out));
    CHECK(urKernelSetArgPointer(kernel, 0, nullptr, out));
    CHECK(urKernelSetArgValue(kernel, 1, sizeof addend, nullptr, &addend));
    CHECK(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &items, &group, 0, nullptr, 0, nullptr, nullptr));
    CHECK(urEnqueueUSMMemcpy(queue, true, results.data(), out, items * sizeof(int), 0, nullptr, nullptr));
    for (size_t item = 0; item < items; item++) {
        if (results[item] != static_cast<int>(item ^ 31) + addend + 1) {
            std::fprintf(stderr, "work-item %zu gives %d\n", item, results[item]);
            return 1;
        }
    }

    CHECK(urUSMFree(context, out));
    CHECK(urQueueRelease(queue));
    CHECK(urKernelRelease(kernel));
    CHECK(urProgramRelease(program));
    CHECK(urContextRelease(context));
    CHECK(urAdapterRelease(adapter));
    CHECK(urLoaderTearDown());
    std::printf("%zu results are right\n", items);
}
