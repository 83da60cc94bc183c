// Work that waits for other work: root groups, pipes and task sequences.
#include "check.hpp"

#include <sycl/ext/intel/experimental/task_sequence.hpp>
#include <sycl/ext/intel/pipes.hpp>

namespace oneapi = sycl::ext::oneapi::experimental;
using sycl::ext::intel::experimental::task_sequence;

// Each round moves every number to the place of a work-item of another group.
struct Rotate {
  int *numbers;
  void operator()(sycl::nd_item<1> item) const {
    const size_t own = item.get_global_id(0), count = item.get_global_range(0);
    for (int round = 0; round < 5; round++) {
      const int taken = numbers[(own + 33) % count];
      sycl::group_barrier(item.ext_oneapi_get_root_group());
      numbers[own] = taken;
      sycl::group_barrier(item.ext_oneapi_get_root_group());
    }
  }
  auto get(oneapi::properties_tag) const { return oneapi::properties{oneapi::use_root_sync}; }
};

TEST(root_groups_from_two_queues) {
  if (q.get_backend() != sycl::backend::ext_oneapi_level_zero) return;
  const auto id = sycl::get_kernel_id<Rotate>();
  const auto kernel = sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {id}).get_kernel(id);
  using Most = oneapi::info::kernel_queue_specific::max_num_work_groups;
  const size_t count = 32 * kernel.ext_oneapi_get_info<Most>(q, sycl::range<1>(32), 0);
  Shared<int> numbers(q, 2 * count);
  for (size_t i = 0; i < 2 * count; i++) numbers[i] = i % count;
  sycl::queue other(q.get_context(), q.get_device());
  q.parallel_for(sycl::nd_range<1>(count, 32), Rotate{numbers.get()});
  other.parallel_for(sycl::nd_range<1>(count, 32), Rotate{numbers.get() + count}).wait();
  q.wait();
  for (size_t i = 0; i < 2 * count; i++) CHECK_EQUAL(size_t(numbers[i]), (i + 5 * 33) % count);
}

struct Sample {
  long index;
  float weights[5];
};
using Samples = sycl::ext::intel::pipe<class SamplesName, Sample, 4>;
using Questions = sycl::ext::intel::pipe<class QuestionsName, int>;
using Answers = sycl::ext::intel::pipe<class AnswersName, int>;

// Far more than a pipe holds.
constexpr long SAMPLES = 50000;

void produce(long count) {
  for (long i = 0; i < count; i++) Samples::write({i, {0, 0, 0, 0, 2}});
}

long consume(long count) {
  long in_order = 0;
  for (long i = 0; i < count; i++) {
    const Sample sample = Samples::read();
    in_order += sample.index == i && sample.weights[4] == 2;
  }
  return in_order;
}

TEST(a_consumer_may_start_before_its_producer) {
  Shared<long> out(q, 1);
  q.single_task([out = out.get()] {
     task_sequence<consume> consumer;
     task_sequence<produce> producer;
     consumer.async(SAMPLES);
     producer.async(SAMPLES);
     *out = consumer.get();
   }).wait();
  CHECK_EQUAL(out[0], SAMPLES);
}

[[gnu::noinline]] int square(int x) { return x * x; }

// Polls, and has a task of its own.
int serve() {
  task_sequence<square> helper;
  for (int served = 0;;) {
    bool is_asked;
    const int question = Questions::read(is_asked);
    if (!is_asked) continue;
    if (question < 0) return served;
    helper.async(question);
    Answers::write(helper.get());
    served++;
  }
}

TEST(a_task_answers_its_caller) {
  Shared<int> out(q, 2);
  q.single_task([out = out.get()] {
     task_sequence<serve> server;
     server.async();
     for (int i = 0; i < 10; i++) Questions::write(i), out[0] += Answers::read();
     Questions::write(-1);
     out[1] = server.get();
   }).wait();
  CHECK_EQUAL(out[0], 285);
  CHECK_EQUAL(out[1], 10);
}

using Flag = sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::device>;

void echo(int *flag) {
  while (Flag(*flag).load() != 1) {}
  Flag(*flag).store(2);
}

TEST(each_work_item_has_tasks_of_its_own) {
  Shared<int> flags(q, 40), out(q, 40);
  q.parallel_for(sycl::nd_range<1>(40, 20), [flags = flags.get(), out = out.get()](sycl::nd_item<1> item) {
     const size_t own = item.get_global_id(0);
     task_sequence<echo> task;
     task.async(flags + own);
     sycl::group_barrier(item.get_group());
     Flag(flags[own]).store(1);
     while (Flag(flags[own]).load() != 2) {}
     out[own] = sycl::reduce_over_group(item.get_group(), 1, sycl::plus<>());
   }).wait();
  for (int i = 0; i < 40; i++) CHECK_EQUAL(out[i], 20);
}

TEST(kernels_talk_through_a_pipe) {
  Shared<long> out(q, 1);
  sycl::queue other(q.get_context(), q.get_device());
  const bool run_together = q.get_device().get_info<sycl::info::device::max_compute_units>() > 1;
  const long count = run_together ? SAMPLES : 4;
  q.single_task([=] { produce(count); });
  if (!run_together) q.wait();
  other.single_task([=, out = out.get()] { *out = consume(count); }).wait();
  CHECK_EQUAL(out[0], count);
}
