// One stage of a pipeline that decodes a stream.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

namespace waybill::as2 {

/// Both methods may throw an Error, after which the sink must not be used.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::string_view bytes) = 0;
  /// Called once, after the last byte.
  virtual void finish() = 0;
};

using SinkPtr = std::unique_ptr<Sink>;
using BytesHandler = std::function<void(std::string_view)>;

/// Passes the bytes to `on_bytes`, and then to `next` unless that is null.
class ObserverSink final : public Sink {
 public:
  explicit ObserverSink(BytesHandler on_bytes, SinkPtr next = nullptr)
      : on_bytes_(std::move(on_bytes)), next_(std::move(next)) {}

  void write(std::string_view bytes) override {
    on_bytes_(bytes);
    if (next_) next_->write(bytes);
  }

  void finish() override {
    if (next_) next_->finish();
  }

 private:
  BytesHandler on_bytes_;
  SinkPtr next_;
};

}  // namespace waybill::as2
