// What a kernel needs of the loop that runs its grid, which is in grid.cpp.
#pragma once

struct dim3 { unsigned x, y, z; };
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace grid {
enum State { RUNNING, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };
extern unsigned thread;       // the number, within its block, of the thread that is running
extern long long lanes[1024];  // where the threads of a warp leave values for each other
void wait(State state);
}
