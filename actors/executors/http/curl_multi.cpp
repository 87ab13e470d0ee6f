#include "actors/executors/http/curl_multi.hpp"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace waybill::delivery {
namespace {

/// Per multi handle. libcurl's default scales with the number of transfers, so it closes connections when
/// idle.
constexpr long cached_connection_count_max = 4096;
/// A step of a TLS handshake takes about this long. Sockets that exceed the budget stay ready for the next
/// iteration, so that open connections are served in between.
constexpr std::chrono::milliseconds socket_action_budget{1};

}  // namespace

CurlMulti::CurlMulti()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      multi_(curl_multi_init()) {
  epoll_event event{EPOLLIN, {.fd = wake_}};
  if (!multi_ || epoll_ctl(epoll_, EPOLL_CTL_ADD, wake_, &event) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot set up the delivery thread");
  }
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket_interest);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, cached_connection_count_max);
}

CurlMulti::~CurlMulti() {
  curl_multi_cleanup(multi_);
  close(wake_);
  close(epoll_);
}

void CurlMulti::add(CURL* easy, DoneCallback& on_done) {
  curl_easy_setopt(easy, CURLOPT_PRIVATE, &on_done);
  curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
  curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, this);
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, this);
  if (const CURLMcode code = curl_multi_add_handle(multi_, easy)) {
    throw std::runtime_error(curl_multi_strerror(code));
  }
}

void CurlMulti::watch_connection(curl_socket_t socket, Interest interest, const ReadyCallback& on_ready) {
  set_events(socket, (interest.input ? EPOLLIN : 0U) | (interest.output ? EPOLLOUT : 0U));
  Watch& watch = get_watch(socket);
  watch.on_ready = &on_ready;
  deadlines_.erase({std::exchange(watch.deadline, interest.deadline), socket});
  deadlines_.emplace(interest.deadline, socket);
}

void CurlMulti::unwatch_connection(curl_socket_t socket) {
  set_events(socket, 0);
  deadlines_.erase({get_watch(socket).deadline, socket});
  get_watch(socket).on_ready = nullptr;
}

void CurlMulti::wake() const { eventfd_write(wake_, 1); }

void CurlMulti::run_once(Millis timeout_ms) {
  using std::chrono::steady_clock;
  if (timer_) {
    const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(*timer_ - steady_clock::now());
    timeout_ms = std::clamp<Millis>(remaining.count(), 0, timeout_ms);
  }
  if (!deadlines_.empty())
    timeout_ms = std::clamp<Millis>(deadlines_.begin()->first - system_clock().steady(), 0, timeout_ms);
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(epoll_, events.data(), events.size(), static_cast<int>(timeout_ms));
  int running = 0;
  steady_clock::duration action_time{};
  has_deferred_sockets_ = false;
  for (int index = 0; index < count; ++index) {
    const std::uint32_t ready = events[index].events;
    const int socket = events[index].data.fd;
    if (eventfd_t wake_count = 0; socket == wake_) {
      eventfd_read(wake_, &wake_count);
      continue;
    }
    if (const ReadyCallback* on_ready = get_watch(socket).on_ready) {
      (*on_ready)();
      continue;
    }
    if (!get_watch(socket).is_polled_by_curl) {
      set_events(socket, 0);
      continue;
    }
    has_deferred_sockets_ = action_time >= socket_action_budget;
    if (has_deferred_sockets_) continue;
    // After a socket error, the next read or write returns the cause, and any reply that preceded it.
    const bool has_error = ready & (EPOLLERR | EPOLLHUP);
    const int actions =
        (has_error || ready & EPOLLIN ? CURL_CSELECT_IN : 0) | (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0);
    const auto start_time = steady_clock::now();
    curl_multi_socket_action(multi_, socket, actions, &running);
    action_time += steady_clock::now() - start_time;
  }
  if (timer_ && *timer_ <= steady_clock::now()) {
    // libcurl reports a timeout only when it changes, so one that has not quite expired must be queried
    // again.
    curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &running);
    long delay_ms = -1;
    curl_multi_timeout(multi_, &delay_ms);
    set_timer(multi_, delay_ms, this);
  }
  finish_transfers();
  process_expired_deadlines();
}

void CurlMulti::process_expired_deadlines() {
  if (deadlines_.empty()) return;
  const std::vector due(deadlines_.begin(), deadlines_.lower_bound({system_clock().steady() + 1, 0}));
  for (const auto& [deadline, socket] : due) {
    if (const ReadyCallback* on_ready = get_watch(socket).on_ready) (*on_ready)();
  }
}

void CurlMulti::finish_transfers() {
  int queued_count = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_, &queued_count)) {
    const CURLcode code = message->data.result;
    DoneCallback* on_done = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &on_done);
    (*on_done)(code);
  }
}

CurlMulti::Watch& CurlMulti::get_watch(curl_socket_t socket) {
  if (socket >= std::ssize(watches_)) watches_.resize(socket + 1);
  return watches_[socket];
}

void CurlMulti::set_events(curl_socket_t socket, std::uint32_t events) {
  const std::uint32_t before = std::exchange(get_watch(socket).events, events);
  if (events == before) return;
  epoll_event event{events, {.fd = socket}};
  epoll_ctl(epoll_, !before ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, socket, &event);
}

int CurlMulti::on_socket_opened(void* self, curl_socket_t socket, curlsocktype) {
  static_cast<CurlMulti*>(self)->get_watch(socket) = {.is_connection = true};
  return CURL_SOCKOPT_OK;
}

int CurlMulti::close_socket(void* self, curl_socket_t socket) {
  auto& multi = *static_cast<CurlMulti*>(self);
  multi.set_events(socket, 0);
  multi.get_watch(socket) = {};
  return close(socket);
}

int CurlMulti::on_socket_interest(CURL*, curl_socket_t socket, int what, void* self, void*) {
  auto& multi = *static_cast<CurlMulti*>(self);
  Watch& watch = multi.get_watch(socket);
  watch.is_polled_by_curl = what != CURL_POLL_REMOVE;
  // libcurl 7.88 closes a socket that never connected without a callback. Such a socket is polled for
  // writing.
  if (!watch.is_polled_by_curl && watch.is_connection && watch.events == EPOLLIN) return 0;
  if (!watch.is_polled_by_curl) watch.is_connection = false;
  multi.set_events(socket, (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U));
  return 0;
}

int CurlMulti::set_timer(CURLM*, long delay_ms, void* self) {
  auto& timer = static_cast<CurlMulti*>(self)->timer_;
  timer.reset();
  if (delay_ms >= 0) timer = std::chrono::steady_clock::now() + std::chrono::milliseconds(delay_ms);
  return 0;
}

}  // namespace waybill::delivery
