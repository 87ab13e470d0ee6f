// librdkafka uses C11 threads, which ThreadSanitizer does not intercept. These wrappers forward to pthreads,
// whose types have the same layout in glibc. Only tools/sanitize links this file.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>

namespace {

int to_thread_result(int error) {
  if (error == ETIMEDOUT) return thrd_timedout;
  return error ? thrd_error : thrd_success;
}

pthread_mutex_t* to_pthread(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* to_pthread(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  // The int result is returned in the low half of the same register.
  const auto routine = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(start));
  return to_thread_result(pthread_create(thread, nullptr, routine, argument));
}

int thrd_join(thrd_t thread, int* result) {
  void* value = nullptr;
  const int error = pthread_join(thread, &value);
  if (result) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(value));
  return to_thread_result(error);
}

int thrd_detach(thrd_t thread) { return to_thread_result(pthread_detach(thread)); }
int mtx_lock(mtx_t* mutex) { return to_thread_result(pthread_mutex_lock(to_pthread(mutex))); }
int mtx_unlock(mtx_t* mutex) { return to_thread_result(pthread_mutex_unlock(to_pthread(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(to_pthread(mutex)); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return to_thread_result(pthread_cond_wait(to_pthread(condition), to_pthread(mutex)));
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return to_thread_result(pthread_cond_timedwait(to_pthread(condition), to_pthread(mutex), deadline));
}
