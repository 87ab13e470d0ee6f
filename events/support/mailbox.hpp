// A thread-safe FIFO queue that passes messages from any thread to consumer threads.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <iterator>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace waybill {

/// Either a pool of consumers calls `pop`, or a single consumer calls `pop_all` and the `wait_` functions.
/// `close` ends every wait.
template <class Message>
class Mailbox {
 public:
  using Duration = std::chrono::steady_clock::duration;

  explicit Mailbox(std::size_t capacity = SIZE_MAX) : capacity_(capacity) {}

  /// Never blocks. Returns false, without moving from `message`, if the mailbox is closed or full.
  bool post(Message&& message) { return push(std::move(message), /*is_urgent=*/true); }
  /// Like `post`, but does not end the wait in `pop_all`, so that messages accumulate into a batch.
  bool post_deferred(Message&& message) { return push(std::move(message), /*is_urgent=*/false); }

  /// Ends the current or the next wait in `pop_all`.
  void wake() {
    set_flag(is_signaled_);
    changed_.notify_one();
  }

  /// Rejects further messages. Only `pop_all` still returns the queued ones.
  void close() {
    set_flag(is_closed_);
    changed_.notify_all();
  }

  bool is_closed() const {
    const std::lock_guard lock(mutex_);
    return is_closed_;
  }

  /// Waits for the oldest message. Returns nullopt if the mailbox is closed.
  std::optional<Message> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_readable(); });
    return remove_front();
  }

  /// Also returns nullopt after `timeout`.
  std::optional<Message> pop(Duration timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [this] { return is_readable(); });
    return remove_front();
  }

  /// Waits for `post`, `wake` or `close`, and returns every queued message.
  std::vector<Message> pop_all() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_signaled_ || is_closed_; });
    return remove_all();
  }

  /// Waits at most `timeout`, which may be zero.
  std::vector<Message> pop_all(Duration timeout) {
    std::unique_lock lock(mutex_);
    if (timeout.count() > 0) changed_.wait_for(lock, timeout, [this] { return is_signaled_ || is_closed_; });
    return remove_all();
  }

  /// Waits for `wake`, `close` or any message, including a deferred one. Removes nothing.
  void wait_for_message() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_signaled_ || is_readable(); });
  }

  /// Sleeps for `timeout` or until `close`. Returns whether the mailbox is closed.
  bool wait_for_close(Duration timeout) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [this] { return is_closed_; });
  }

 private:
  bool push(Message&& message, bool is_urgent) {
    std::unique_lock lock(mutex_);
    if (is_closed_ || messages_.size() >= capacity_) return false;
    const bool needs_notification = is_urgent || messages_.empty();
    messages_.push_back(std::move(message));
    is_signaled_ |= is_urgent;
    lock.unlock();
    if (needs_notification) changed_.notify_one();
    return true;
  }

  void set_flag(bool& flag) {
    const std::lock_guard lock(mutex_);
    flag = true;
  }

  // The caller of these three holds `mutex_`.
  bool is_readable() const { return is_closed_ || !messages_.empty(); }

  std::optional<Message> remove_front() {
    if (is_closed_ || messages_.empty()) return std::nullopt;
    std::optional<Message> message(std::move(messages_.front()));
    messages_.pop_front();
    return message;
  }

  std::vector<Message> remove_all() {
    std::vector<Message> messages(std::make_move_iterator(messages_.begin()),
                                  std::make_move_iterator(messages_.end()));
    messages_.clear();
    is_signaled_ = false;
    return messages;
  }

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> messages_;
  bool is_signaled_ = false;
  bool is_closed_ = false;
};

}  // namespace waybill
