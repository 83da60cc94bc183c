// What the C++ hosts share: a context that runs the kernel `t(global int *out)` of a SPIR-V file.
#pragma once

#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#define CHECK(function, ...)                                                          \
    do {                                                                              \
        auto call = reinterpret_cast<decltype(&function)>(dlsym(loader, #function));  \
        if (ze_result_t code = call(__VA_ARGS__)) {                                   \
            std::fprintf(stderr, "%s gave %#x\n", #function, code);                   \
            std::_Exit(1);                                                            \
        }                                                                             \
    } while (0)

class Host {
public:
    static constexpr uint32_t items = 1 << 14;
    void *const loader;

    Host(const char *loader_path, const char *spirv_path) : loader(dlopen(loader_path, RTLD_NOW)) {
        if (!loader) {
            std::fprintf(stderr, "%s\n", dlerror());
            std::_Exit(1);
        }
        std::ifstream file(spirv_path, std::ios::binary);
        spirv.assign(std::istreambuf_iterator<char>(file), {});
        uint32_t one = 1;
        ze_driver_handle_t driver;
        ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
        CHECK(zeInit, 0);
        CHECK(zeDriverGet, &one, &driver);
        CHECK(zeDeviceGet, driver, &one, &device);
        CHECK(zeContextCreate, driver, &desc, &context);
    }

    ~Host() { CHECK(zeContextDestroy, context); }

    // Builds the module, runs it, and prints the sum of what it stored.
    void run() {
        ze_module_handle_t module;
        ze_module_desc_t module_desc{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV,
                                     spirv.size(), spirv.data()};
        CHECK(zeModuleCreate, context, device, &module_desc, &module, nullptr);
        ze_kernel_handle_t kernel;
        ze_kernel_desc_t kernel_desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "t"};
        CHECK(zeKernelCreate, module, &kernel_desc, &kernel);
        void *out;
        ze_host_mem_alloc_desc_t memory_desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
        CHECK(zeMemAllocHost, context, &memory_desc, items * sizeof(int), 0, &out);
        ze_command_list_handle_t list;
        ze_command_queue_desc_t queue_desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
        queue_desc.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
        CHECK(zeCommandListCreateImmediate, context, device, &queue_desc, &list);

        ze_group_count_t groups{items / 32, 1, 1};
        CHECK(zeKernelSetArgumentValue, kernel, 0, sizeof out, &out);
        CHECK(zeKernelSetGroupSize, kernel, 32, 1, 1);
        CHECK(zeCommandListAppendLaunchKernel, list, kernel, &groups, nullptr, 0, nullptr);
        long sum = 0;
        for (uint32_t i = 0; i < items; i++) sum += static_cast<int *>(out)[i];
        std::printf("%ld\n", sum);

        CHECK(zeCommandListDestroy, list);
        CHECK(zeMemFree, context, out);
        CHECK(zeKernelDestroy, kernel);
        CHECK(zeModuleDestroy, module);
    }

private:
    std::vector<uint8_t> spirv;
    ze_device_handle_t device;
    ze_context_handle_t context;
};
