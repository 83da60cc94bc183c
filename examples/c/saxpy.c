// y += a * x on the first Level Zero device, with a command list and a queue.
//
//   clang-22 --target=spirv64 -c saxpy.cl -o saxpy.spv
//   cc saxpy.c -lze_loader -o saxpy
//   zeolite run -- ./saxpy saxpy.spv
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT (1 << 20)

#define CHECK(call)                                                 \
    do {                                                            \
        ze_result_t code = (call);                                  \
        if (code != ZE_RESULT_SUCCESS) {                            \
            fprintf(stderr, "%s failed with %#x\n", #call, code);   \
            exit(1);                                                \
        }                                                           \
    } while (0)

static ze_module_handle_t build(ze_context_handle_t context, ze_device_handle_t device, const char *path) {
    static uint8_t spirv[1 << 20];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    ze_module_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = ZE_MODULE_FORMAT_IL_SPIRV,
        .inputSize = fread(spirv, 1, sizeof spirv, file),
        .pInputModule = spirv,
    };
    fclose(file);

    ze_module_handle_t module;
    ze_module_build_log_handle_t log;
    if (zeModuleCreate(context, device, &desc, &module, &log) != ZE_RESULT_SUCCESS) {
        char text[4096];
        size_t size = sizeof text;
        CHECK(zeModuleBuildLogGetString(log, &size, text));
        fprintf(stderr, "%s does not build:\n%s\n", path, text);
        exit(1);
    }
    CHECK(zeModuleBuildLogDestroy(log));
    return module;
}

static float *allocate(ze_context_handle_t context, ze_device_handle_t device) {
    ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *memory;
    CHECK(zeMemAllocShared(context, &on_device, &on_host, COUNT * sizeof(float), 0, device, &memory));
    return memory;
}

static void launch(ze_context_handle_t context, ze_device_handle_t device, ze_kernel_handle_t kernel) {
    uint32_t x, y, z;
    CHECK(zeKernelSuggestGroupSize(kernel, COUNT, 1, 1, &x, &y, &z));
    CHECK(zeKernelSetGroupSize(kernel, x, y, z));

    ze_command_list_handle_t list;
    ze_command_list_desc_t list_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    CHECK(zeCommandListCreate(context, device, &list_desc, &list));
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){COUNT / x, 1, 1}, NULL, 0, NULL));
    CHECK(zeCommandListClose(list));

    ze_command_queue_handle_t queue;
    ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    CHECK(zeCommandQueueCreate(context, device, &queue_desc, &queue));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    CHECK(zeCommandQueueDestroy(queue));
    CHECK(zeCommandListDestroy(list));
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: saxpy KERNEL.spv\n");
        return 2;
    }
    uint32_t one = 1;
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    CHECK(zeInit(0));
    CHECK(zeDriverGet(&one, &driver));
    CHECK(zeDeviceGet(driver, &one, &device));
    CHECK(zeDeviceGetProperties(device, &properties));
    CHECK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));

    float a = 3, *x = allocate(context, device), *y = allocate(context, device);
    for (int i = 0; i < COUNT; i++) {
        x[i] = i;
        y[i] = 1;
    }

    ze_module_handle_t module = build(context, device, argv[1]);
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "saxpy"};
    CHECK(zeKernelCreate(module, &desc, &kernel));
    CHECK(zeKernelSetArgumentValue(kernel, 0, sizeof y, &y));
    CHECK(zeKernelSetArgumentValue(kernel, 1, sizeof x, &x));
    CHECK(zeKernelSetArgumentValue(kernel, 2, sizeof a, &a));
    launch(context, device, kernel);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += y[i] != 1 + a * i;
    printf("%s: %d of %d results are right\n", properties.name, COUNT - wrong, COUNT);

    CHECK(zeKernelDestroy(kernel));
    CHECK(zeModuleDestroy(module));
    CHECK(zeMemFree(context, x));
    CHECK(zeMemFree(context, y));
    CHECK(zeContextDestroy(context));
    return wrong != 0;
}
