// Runs the named tests, or all, on the default device.
#include "check.hpp"

#include <cstdio>
#include <iostream>
#include <set>
#include <unistd.h>

std::string captured(int descriptor, const std::function<void()> &function) {
  std::fflush(nullptr);
  FILE *file = std::tmpfile();
  int saved = dup(descriptor);
  dup2(fileno(file), descriptor);
  function();
  std::fflush(nullptr);
  dup2(saved, descriptor);
  close(saved);

  std::string text;
  std::rewind(file);
  for (int c; (c = std::fgetc(file)) != EOF;) text += char(c);
  std::fclose(file);
  return text;
}

int main(int argc, char **argv) {
  const std::set<std::string> wanted(argv + 1, argv + argc);
  int passed = 0, failed = 0;
  for (auto &[name, test] : tests()) {
    if (!wanted.empty() && !wanted.count(name)) continue;
    try {
      sycl::queue q;
      test(q);
      q.wait_and_throw();
      passed++;
    } catch (const std::exception &error) {
      std::cout << "FAILED " << name << ": " << error.what() << std::endl;
      failed++;
    }
  }
  sycl::device device;
  std::cout << passed << " passed, " << failed << " failed on "
            << device.get_info<sycl::info::device::name>() << " through " << device.get_backend()
            << std::endl;
  return failed > 0 || passed == 0;
}
