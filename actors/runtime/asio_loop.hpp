// The loop of a real server.
#pragma once

#include "actors/runtime/loop.hpp"

namespace boost::asio {
class io_context;
}

namespace waybill {

class AsioLoop final : public Loop {
 public:
  AsioLoop();
  ~AsioLoop() override;

  void post(std::function<void()> work) override;
  bool is_current_thread() const override;
  std::unique_ptr<Timer> make_timer(std::function<void()> on_expiry) override;

  /// Makes the calling thread the loop until `stop`.
  void run();
  void stop();
  /// Destroys the handlers that have not run. Call it after `run` has returned.
  void discard_pending_work();
  boost::asio::io_context& io();

 private:
  struct Context;
  std::unique_ptr<Context> io_;
};

}  // namespace waybill
