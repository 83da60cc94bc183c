// Updating executable graphs, which needs mutable command lists, and sub-devices.
#include "check.hpp"

#include <iostream>

namespace ex = sycl::ext::oneapi::experimental;

static bool updates_graphs(sycl::queue &q) {
  if (q.get_backend() == sycl::backend::opencl) {
    std::cerr << "skipped: graph updates are tested through Level Zero\n";
    return false;
  }
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_graph));
  return true;
}

TEST(graph_updated_from_another) {
  if (!updates_graphs(q)) return;
  Shared<int> data(q, 128);
  auto record = [&](int *p, int by) {
    ex::command_graph graph{q.get_context(), q.get_device()};
    auto add = graph.add([=](sycl::handler &h) { h.parallel_for(64, [=](size_t i) { p[i] += by; }); });
    auto twice = graph.add([=](sycl::handler &h) { h.single_task([=] { p[63] *= 2; }); });
    graph.make_edge(add, twice);
    return graph;
  };
  auto run = record(data.get(), 1).finalize(ex::property::graph::updatable{});
  q.ext_oneapi_graph(run).wait();
  run.update(record(data.get() + 64, 5));
  q.ext_oneapi_graph(run).wait();
  CHECK_EQUAL(data[63], 2);
  CHECK_EQUAL(data[127], 10);
}

TEST(graph_node_with_another_range_and_kernel) {
  if (!updates_graphs(q)) return;
  Shared<int> data(q, 64);
  int *p = data.get();
  ex::command_graph graph{q.get_context(), q.get_device()};
  std::function<void(sycl::handler &)> add = [=](sycl::handler &h) {
    h.parallel_for(sycl::nd_range<1>(16, 4), [=](sycl::nd_item<1> it) { p[it.get_global_id(0)] += it.get_local_range(0); });
  };
  std::function<void(sycl::handler &)> negate = [=](sycl::handler &h) {
    h.parallel_for(sycl::nd_range<1>(8, 2), [=](sycl::nd_item<1> it) { p[it.get_global_id(0)] *= -1; });
  };
  ex::dynamic_command_group choice(graph, {add, negate});
  auto node = graph.add(choice);
  auto run = graph.finalize(ex::property::graph::updatable{});
  q.ext_oneapi_graph(run).wait();
  node.update_nd_range(sycl::nd_range<1>(64, 32));
  run.update(node);
  q.ext_oneapi_graph(run).wait();
  choice.set_active_index(1);
  run.update(node);
  q.ext_oneapi_graph(run).wait();
  CHECK_EQUAL(data[7], -36);
  CHECK_EQUAL(data[8], 36);
  CHECK_EQUAL(data[63], 32);
}

TEST(sub_devices_share_a_buffer) {
  using sycl::info::partition_property;
  if (q.get_device().get_info<sycl::info::device::partition_affinity_domains>().empty() ||
      q.get_device().get_info<sycl::info::device::partition_max_sub_devices>() < 2) {
    std::cerr << "skipped: no affinity domain divides the device\n";
    return;
  }
  auto parts = q.get_device().create_sub_devices<partition_property::partition_by_affinity_domain>(
      sycl::info::partition_affinity_domain::next_partitionable);
  // The second adapter looks for a sub-device's kernels on its root device.
  std::vector<sycl::device> all{q.get_device()};
  all.insert(all.end(), parts.begin(), parts.end());
  sycl::context context(all);
  std::vector<int> values(1024);
  {
    sycl::buffer buffer(values);
    for (auto &part : parts)
      sycl::queue(context, part).submit([&](sycl::handler &h) {
        sycl::accessor out(buffer, h);
        h.parallel_for(1024, [=](size_t i) { out[i] += 1; });
      });
  }
  CHECK_EQUAL(values[1023], int(parts.size()));
}
