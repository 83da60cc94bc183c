// With unified shared memory, a target region follows any pointer of the host.
#include <omp.h>
#pragma omp requires unified_shared_memory

#include "check.h"

#include <stdlib.h>

struct Node {
  int value;
  struct Node *next;
};

static void pointers_need_no_map(void) {
  struct Node *head = NULL;
  for (int i = 1; i <= 100; i++) {
    struct Node *node = malloc(sizeof *node);
    *node = (struct Node){i, head};
    head = node;
  }
  int *sums = calloc(100, sizeof(int));
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 100; i++)
    for (struct Node *node = head; node; node = node->next) sums[i] += node->value > i;
  CHECK(sums[0] == 100 && sums[99] == 1);
}

static void the_stack_is_shared(void) {
  int own = 1, *pointer = &own;
#pragma omp target
  *pointer += 2;
  CHECK(own == 3);
}

RUN(pointers_need_no_map, the_stack_is_shared)
