// usage: host KERNEL ITEMS GROUP SCRATCH_SIZE OUT_WORDS WORD...
//
// Runs a kernel of this program with each work-item as a coroutine, and prints the buffer `out`.
// The words fill `out` and then `in`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { LARGEST_GROUP = 64, STACK_SIZE = 256 << 10, FIRST_WORD = 6, RACE = 3 };

static void (*kernel)(unsigned *out, unsigned *in, void *scratch, unsigned n);
static unsigned *out, *in;
static void *scratch;
static ucontext_t scheduler, contexts[LARGEST_GROUP];
static char stacks[LARGEST_GROUP][STACK_SIZE];
static size_t items, group_size, group, item, finished;

size_t get_global_id(unsigned axis) { return group * group_size + item; }
size_t get_local_id(unsigned axis) { return item; }
size_t get_group_id(unsigned axis) { return group; }
size_t get_local_size(unsigned axis) { return group_size; }
void barrier(unsigned flags) { swapcontext(&contexts[item], &scheduler); }

static void work_item(void) {
    kernel(out, in, scratch, in[0]);
    finished++;
}

static void run_group(int backwards) {
    for (item = 0; item < group_size; item++) {
        getcontext(&contexts[item]);
        contexts[item].uc_stack = (stack_t){.ss_sp = stacks[item], .ss_size = STACK_SIZE};
        contexts[item].uc_link = &scheduler;
        makecontext(&contexts[item], work_item, 0);
    }
    for (finished = 0; finished == 0;) {
        for (size_t turn = 0; turn < group_size; turn++) {
            item = backwards ? group_size - 1 - turn : turn;
            swapcontext(&scheduler, &contexts[item]);
        }
    }
    // Else a barrier was divergent.
    if (finished != group_size) abort();
}

int main(int count, char **arguments) {
    kernel = dlsym(RTLD_DEFAULT, arguments[1]);
    items = atol(arguments[2]);
    group_size = atol(arguments[3]);
    size_t scratch_size = atol(arguments[4]), out_words = atol(arguments[5]);
    scratch = aligned_alloc(128, scratch_size);

    // A race shows as a result that depends on the order of the work-items.
    unsigned words[2][count - FIRST_WORD];
    for (int backwards = 0; backwards < 2; backwards++) {
        out = words[backwards];
        in = out + out_words;
        for (int i = FIRST_WORD; i < count; i++) out[i - FIRST_WORD] = atol(arguments[i]);
        memset(scratch, backwards, scratch_size);
        for (group = 0; group < items / group_size; group++) run_group(backwards);
    }
    if (memcmp(words[0], words[1], sizeof words[0])) return RACE;
    for (size_t i = 0; i < out_words; i++) printf("%u\n", out[i]);
}
