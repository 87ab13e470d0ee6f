// Runs a CurlHandle's transfers on a CurlMulti, with as many runs of libcurl as each needs.
#pragma once

#include <utility>

#include "actors/executors/delivery/curl_handle.hpp"
#include "actors/executors/http/curl_multi.hpp"

namespace waybill::delivery {

class CurlTransfer {
 public:
  /// `on_done` gets the result of each transfer. The owner then removes `handle` from `multi`.
  CurlTransfer(CurlMulti& multi, CurlHandle& handle, CurlMulti::DoneCallback on_done)
      : multi_(multi), handle_(handle), on_done_(std::move(on_done)) {}
  CurlTransfer(const CurlTransfer&) = delete;

  /// Resolves the host again, so the transfer does not depend on an earlier tunnel's address.
  void start(Millis timeout_ms) {
    handle_.reset_route();
    handle_.prepare(timeout_ms);
    multi_.add(handle_.get(), on_run_done_);
  }

 private:
  void finish_run(CURLcode code) {
    try {
      if (handle_.prepare_next_run(code)) {
        multi_.remove(handle_.get());
        return multi_.add(handle_.get(), on_run_done_);
      }
    } catch (const std::exception&) {
      code = CURLE_FAILED_INIT;
    }
    on_done_(code);
  }

  CurlMulti& multi_;
  CurlHandle& handle_;
  CurlMulti::DoneCallback on_done_;
  CurlMulti::DoneCallback on_run_done_ = [this](CURLcode code) { finish_run(code); };
};

}  // namespace waybill::delivery
