// Runs a kernel's grid on one CPU core. A GPU promises no order, so blocks and threads go last to
// first: code that counts on the obvious order then gives a wrong result. If the kernel has
// barriers, each thread of a block is a coroutine, and a barrier is a switch to the next thread.
#include <setjmp.h>
#include <ucontext.h>

#include "grid.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace grid {
unsigned thread;
long long lanes[1024];

static jmp_buf scheduler, threads[1024];  // unlike swapcontext, _longjmp makes no system call
static char stacks[1024][1 << 15];
static State states[1024];
static unsigned started;
static void (*kernel)(void **);
static void **arguments;

void wait(State state) {
  states[thread] = state;
  if (!_setjmp(threads[thread])) _longjmp(scheduler, 1);
}

static void enter(unsigned t) {
  thread = t;
  threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
}

// A coroutine lasts as long as the process, and runs the current kernel each time it is resumed.
static void __attribute__((noinline)) start(unsigned t) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[t], 0, sizeof stacks[t]};
  makecontext(&context, [] { for (;;) wait(DONE), kernel(arguments); }, 0);
  thread = t;
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void __attribute__((noinline)) resume(unsigned t) {
  enter(t);
  if (!_setjmp(scheduler)) _longjmp(threads[t], 1);
}

static void run_block_with_barriers(unsigned count) {
  for (unsigned t = 0; t < count; t++) states[t] = RUNNING;
  for (State released = RUNNING; released != DONE;) {
    State earliest = DONE;
    for (unsigned t = count; t--;) {
      if (states[t] <= released) resume(t);
      if (states[t] < earliest) earliest = states[t];
    }
    released = earliest;
  }
}

// The processor's floating-point controls, and the bits of them that flush denormals to zero.
#if defined(__x86_64__)
const unsigned FLUSH = 0x8040;
static unsigned get_controls() { return __builtin_ia32_stmxcsr(); }
static void set_controls(unsigned bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__aarch64__)
const unsigned FLUSH = 1 << 24;
static unsigned get_controls() { return __builtin_aarch64_get_fpcr(); }
static void set_controls(unsigned bits) { __builtin_aarch64_set_fpcr(bits); }
#endif

extern "C" void run_grid(void (*body)(void **), const dim3 *sizes, void **given, int has_barriers,
                         int flushes_denormals) {
  kernel = body, arguments = given, gridDim = sizes[0], blockDim = sizes[1];
  unsigned count = blockDim.x * blockDim.y * blockDim.z, controls = get_controls();
  while (has_barriers && started < count) start(started++);
  if (flushes_denormals) set_controls(controls | FLUSH);
  for (unsigned b = gridDim.x * gridDim.y * gridDim.z; b--;) {
    blockIdx = {b % gridDim.x, b / gridDim.x % gridDim.y, b / gridDim.x / gridDim.y};
    if (has_barriers) run_block_with_barriers(count);
    else for (unsigned t = count; t--;) enter(t), kernel(arguments);
  }
  set_controls(controls);
}
}  // namespace grid
