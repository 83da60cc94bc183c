// usage: main LOADER SPIRV SCENARIO [LIBRARY...]
// Loads the libraries, then runs the kernel twice in the way that the scenario names.
#include "host.hpp"

#include <chrono>
#include <memory>
#include <string>
#include <thread>

// Its destructor runs after those of thread-local variables, and after every exit handler.
struct Last {
    std::unique_ptr<Host> host;
    ~Last() {
        if (host) host->run();
    }
} last;

// Makes an OpenCL implementation start up, if `library` is the ICD loader.
static bool start_opencl(void *library) {
    auto platforms = reinterpret_cast<int (*)(uint32_t, void **, uint32_t *)>(dlsym(library, "clGetPlatformIDs"));
    auto devices = reinterpret_cast<int (*)(void *, uint64_t, uint32_t, void **, uint32_t *)>(dlsym(library, "clGetDeviceIDs"));
    constexpr uint64_t any_type = 0xffffffff;
    void *platform, *device;
    return !platforms || (platforms(1, &platform, nullptr) == 0 && devices(platform, any_type, 1, &device, nullptr) == 0);
}

int main(int count, char **arguments) {
    for (int i = 4; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW | RTLD_GLOBAL);
        if (!library || !start_opencl(library)) {
            std::fprintf(stderr, "cannot start %s\n", arguments[i]);
            return 1;
        }
    }
    const std::string scenario = arguments[3];
    if (scenario == "at-exit") {
        last.host = std::make_unique<Host>(arguments[1], arguments[2]);
        last.host->run();
        return 0;
    }
    for (int round = 0; round < 2; round++) {
        auto host = std::make_unique<Host>(arguments[1], arguments[2]);
        host->run();
        if (scenario == "dlclose") {
            void *loader = host->loader;
            host.reset();
            dlclose(loader);
            // The driver's threads are still there.
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
    }
}
