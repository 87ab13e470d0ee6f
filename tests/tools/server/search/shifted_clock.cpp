// An LD_PRELOAD library that adds CLOCK_OFFSET_SECONDS to the wall clock, so that a server can write days of
// history.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const int result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* offset = result == 0 && clock == CLOCK_REALTIME ? std::getenv("CLOCK_OFFSET_SECONDS") : nullptr;
  if (offset) time->tv_sec += std::strtol(offset, nullptr, 10);
  return result;
}
