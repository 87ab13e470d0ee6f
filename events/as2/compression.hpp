// Compresses a stream as CMS CompressedData (RFC 3274), and decompresses one.
#pragma once

#include <memory>
#include <string>

#include "events/as2/sink.hpp"

struct z_stream_s;

namespace waybill::as2 {

/// The same sequence of calls gives the same output.
class Compressor {
 public:
  Compressor();

  /// Both append to `output`.
  void write(std::string_view bytes, std::string& output);
  void finish(std::string& output);

 private:
  void run_deflate(std::string_view bytes, int flush_mode, std::string& output);

  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
  bool has_written_head_ = false;
};

/// Each byte of input yields at most about 1,000 bytes for `next`.
SinkPtr make_decompressor(SinkPtr next);

}  // namespace waybill::as2
