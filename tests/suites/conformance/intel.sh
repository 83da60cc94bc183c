#!/bin/bash
# The Intel back end in full. INTEL_DEVICE=intel runs our driver's part on a real GPU.
source "$(dirname "$0")/../intel/lib.sh"
source scripts/sycl.sh

need_dpcpp
say "building tests/sycl"
mkdir -p "$BUILD/intel"
sycl_compiler -O2 -shared -fPIC tests/sycl/library.cpp -o "$BUILD/intel/libnothing.so"
sycl_compiler -O2 tests/sycl/{main,runtime,kernels}.cpp "$BUILD/intel/libnothing.so" -o "$BUILD/intel/sycl"
sycl_compiler -O2 tests/sycl/{main,virtual_functions}.cpp -o "$BUILD/intel/virtual"
need_apt clang-15 llvm-spirv-15
g++ -fsanitize=undefined -fno-sanitize-recover=all -I"$TOOLS/dpcpp/include" tests/suites/intel/unified_runtime.cpp \
    -L"$TOOLS/dpcpp/lib" -lur_loader -Wl,--disable-new-dtags,-rpath,"$TOOLS/dpcpp/lib" -o "$BUILD/intel/unified_runtime"
clang-15 -cc1 -triple spir -cl-std=CL2.0 -finclude-default-header -fdeclare-opencl-builtins -no-opaque-pointers \
    -emit-llvm-bc tests/suites/intel/unified_runtime.cl -o - | llvm-spirv-15 - -o "$BUILD/intel/32-bit.spv"
need_python_clients openvino==2026.5.1
need_dpnp

status=0
for DEVICE in "${DEVICES[@]}"; do
    say "$DEVICE"
    check_api level_zero cases:: events:: images:: intel_code:: kernels:: memory:: queues:: variants:: || status=1
    check_api opencl buffers:: cases:: command_buffers:: function_pointers:: images:: kernels:: language::calls:: progress:: shared_memory:: variants:: || status=1
    on_our_driver "$BUILD/intel/virtual" || status=1
    for route in SYCL_UR_USE_LEVEL_ZERO_V2={0,1} ONEAPI_DEVICE_SELECTOR=opencl:gpu; do
        on_our_driver env "$route" "$BUILD/intel/sycl" || status=1
    done
    for adapter in level_zero level_zero_v2; do
        on_our_driver env UR_ADAPTERS_FORCE_LOAD="$TOOLS/dpcpp/lib/libur_adapter_$adapter.so" \
            "$BUILD/intel/unified_runtime" <"$BUILD/intel/32-bit.spv" || status=1
    done
    on_our_driver "${PYTEST[@]}" tests/suites/clients/test_openvino.py -k threads || status=1
    on_our_driver env ZEOLITE_AS_INTEL=1 "${PYTEST[@]}" tests/suites/clients/test_openvino.py -k onednn || status=1
    on_our_driver "$TOOLS/dpnp/bin/python" tests/suites/intel/onemkl.py || status=1
    if [ "$(target)" = xe-hpg ]; then
        # Intel's driver 22.43 crashes when OpenVINO asks for the arguments of oneDNN's matmul.
        on_intels_driver "${PYTEST[@]}" tests/suites/clients/test_openvino.py -k 'onednn and convolution' || status=1
    fi
    check_piglit '' || status=1
    check_state || status=1
done

if is_simulated; then
    cargo=(cargo test --quiet --locked --profile "$PROFILE" --workspace --test)
    ALL_PIGLIT_KERNELS=1 "${cargo[@]}" isa -- --nocapture || status=1
    ORACLE_SEEDS=0..500 "${cargo[@]}" intel || status=1
fi
exit $status
