// A stand-in for CUB's loader, which gives each thread of a block a run of neighbouring items.
#pragma once

namespace cub {
enum { BLOCK_LOAD_DIRECT };

template <class T, int THREADS, int ITEMS, int ALGORITHM> struct BlockLoad {
  struct TempStorage {};
  BlockLoad(TempStorage &) {}

  template <class Source, class Default>
  void Load(Source source, T (&items)[ITEMS], int count, Default otherwise) {
    for (int i = 0, at = threadIdx.x * ITEMS; i < ITEMS; i++, at++)
      items[i] = at < count ? T(source[at]) : T(otherwise);
  }
};
}  // namespace cub
