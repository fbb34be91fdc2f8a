#include <cstdint>

// n arrives at run time, so the compiler cannot fold the loop into its answer.
extern "C" void fizzbuzz(int32_t n, int32_t* counters) {
  int32_t fizz = 0, buzz = 0, both = 0;
  for (int32_t i = 0; i < n; ++i) {
    if (i % 6 == 0) {
      ++both;
    } else if (i % 3 == 0) {
      ++buzz;
    } else if (i % 2 == 0) {
      ++fizz;
    }
  }
  counters[0] = fizz;
  counters[1] = buzz;
  counters[2] = both;
}
