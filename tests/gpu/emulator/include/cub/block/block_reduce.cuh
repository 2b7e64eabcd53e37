// A stand-in for CUB's reduction over a block, on which CuPy builds its kernels for long rows.
#pragma once

namespace cub {
template <class T, int THREADS> struct BlockReduce {
  struct TempStorage { alignas(T) char bytes[THREADS * sizeof(T)]; };
  T *partial;
  BlockReduce(TempStorage &storage) : partial((T *)storage.bytes) {}

  // As in CUB, only thread 0 gets the result.
  template <int ITEMS, class Op> T Reduce(T (&items)[ITEMS], Op op) {
    T own = items[0];
    for (int i = 1; i < ITEMS; i++) own = op(own, items[i]);
    partial[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x) return own;
    for (int step = 1; step < THREADS; step *= 2)
      for (int t = 0; t + step < THREADS; t += 2 * step) partial[t] = op(partial[t], partial[t + step]);
    return partial[0];
  }
};
}  // namespace cub
