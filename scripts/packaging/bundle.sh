#!/bin/bash
# usage: bundle.sh FOLDER
# Copies $DIST to FOLDER, and adds LLVM, clang and all that they need beyond glibc, with licences.
source "$(dirname "$0")/../lib.sh"

tree=$1
need_apt libllvm22 clang-22
clang=$(realpath "$(command -v clang-22)") || die "clang-22 is needed to make a self-contained package"
mkdir -p "$tree"
cp -r "$DIST"/{bin,lib,share} "$tree"

take() {
    install -D -m "$1" "$2" "$tree/lib/zeolite/llvm/$3"
    local real owner
    real=$(realpath "$2")
    # With a merged /usr, dpkg knows some files by their older path.
    owner=$(dpkg-query --search "$real" 2>/dev/null || dpkg-query --search "${real#/usr}")
    owner=${owner%%:*}
    install -D -m 644 "/usr/share/doc/$owner/copyright" "$tree/share/doc/zeolite/third-party/$owner/copyright"
}

take 755 "$clang" bin/clang
while read -r library _ path _; do
    case $library in
    libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.*) ;;
    *) take 644 "$path" "lib/$library" ;;
    esac
done < <(env -u LD_LIBRARY_PATH ldd "$clang" | grep ' => /')

headers=$("$clang" -print-resource-dir)/include
take 644 "$headers/opencl-c-base.h" lib/clang/22/include/opencl-c-base.h
cp "$headers"/{opencl-c.h,std*.h,__std*.h,float.h,limits.h} "$tree/lib/zeolite/llvm/lib/clang/22/include"
# The copyright files refer to these for the full texts.
cp -rL /usr/share/common-licenses "$tree/share/doc/zeolite/third-party"
