#include "actors/runtime/asio_loop.hpp"

#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace waybill {
namespace {

class AsioTimer final : public Timer {
 public:
  AsioTimer(boost::asio::io_context& io, std::function<void()> on_expiry)
      : timer_(io), on_expiry_(std::make_shared<std::function<void()>>(std::move(on_expiry))) {}

  void schedule_in(Millis delay) override {
    timer_.expires_after(std::chrono::milliseconds(delay));
    // A wait that has completed cannot be cancelled, so its handler must check that the timer still exists.
    timer_.async_wait([weak = std::weak_ptr(on_expiry_)](boost::system::error_code cancelled) {
      if (const auto on_expiry = weak.lock(); on_expiry && !cancelled) (*on_expiry)();
    });
  }

 private:
  boost::asio::steady_timer timer_;
  std::shared_ptr<std::function<void()>> on_expiry_;
};

}  // namespace

struct AsioLoop::Context : boost::asio::io_context {
  using io_context::io_context;
  using io_context::shutdown;
};

AsioLoop::AsioLoop() : io_(std::make_unique<Context>(1)) {}
AsioLoop::~AsioLoop() = default;

void AsioLoop::post(std::function<void()> work) { boost::asio::post(io(), std::move(work)); }

std::unique_ptr<Timer> AsioLoop::make_timer(std::function<void()> on_expiry) {
  return std::make_unique<AsioTimer>(*io_, std::move(on_expiry));
}

bool AsioLoop::is_current_thread() const { return io_->get_executor().running_in_this_thread(); }

void AsioLoop::run() {
  const auto keep_running = boost::asio::make_work_guard(io());
  io_->run();
}

void AsioLoop::stop() { io_->stop(); }

void AsioLoop::discard_pending_work() { io_->shutdown(); }

boost::asio::io_context& AsioLoop::io() { return *io_; }

}  // namespace waybill
