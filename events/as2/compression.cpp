#include "events/as2/compression.hpp"

#include <array>
#include <new>
#include <utility>

#include <zlib.h>

#include "events/as2/ber.hpp"
#include "events/as2/error.hpp"

namespace waybill::as2 {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t zlib_buffer_bytes = 32 << 10;

constexpr std::string_view zlib_identifier = "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x09\x10\x03\x08";
/// With indefinite lengths, since the signature covers these bytes before the size is known.
constexpr std::string_view compressed_data_head =
    "\x30\x80\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x09\x10\x01\x09"  // ContentInfo, id-ct-compressedData
    "\xa0\x80\x30\x80\x02\x01\x00"                                  // CompressedData, version 0
    "\x30\x0d\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x09\x10\x03\x08"  // id-alg-zlibCompress
    "\x30\x80\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"          // EncapsulatedContentInfo, id-data
    "\xa0\x80\x24\x80"sv;                                           // a constructed octet string
constexpr std::size_t compressed_data_depth = 6;

/// Passes all of `input` through `run`, which calls deflate or inflate. Returns zlib's last status.
int run_zlib(z_stream& stream, std::string_view input, const auto& run, const auto& on_output) {
  // zlib does not write through next_in.
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream.avail_in = input.size();
  std::array<char, zlib_buffer_bytes> buffer;
  int status = Z_OK;
  do {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = run();
    const std::size_t size = buffer.size() - stream.avail_out;
    if (size) on_output(std::string_view(buffer.data(), size));
  } while (status == Z_OK && !stream.avail_out);
  stream.next_out = nullptr;
  return status;
}

bool read_compressed_head(ber::CmsCursor& cursor) {
  // The version, the algorithm and the content's type.
  return cursor.enter_content_info() && cursor.copy_element() && cursor.copy_element() &&
         cursor.enter_element(ber::sequence_tag) && cursor.copy_element();
}

class Decompressor final : public Sink {
 public:
  explicit Decompressor(SinkPtr next) : next_(std::move(next)) {
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  ~Decompressor() override { inflateEnd(&stream_); }

  void write(std::string_view bytes) override {
    if (status_ == Z_STREAM_END) return;
    status_ = run_zlib(
        stream_, bytes, [&] { return inflate(&stream_, Z_NO_FLUSH); },
        [&](std::string_view output) { next_->write(output); });
    if (status_ != Z_OK && status_ != Z_STREAM_END && status_ != Z_BUF_ERROR)
      throw Error("the compressed content is corrupt", modifier::decompression_failed);
  }

  void finish() override {
    if (status_ != Z_STREAM_END)
      throw Error("the compressed content is truncated", modifier::decompression_failed);
    next_->finish();
  }

 private:
  const SinkPtr next_;
  z_stream stream_{};
  int status_ = Z_OK;
};

void free_deflate_stream(z_stream* stream) {
  deflateEnd(stream);
  delete stream;
}

}  // namespace

Compressor::Compressor() : stream_(new z_stream{}, free_deflate_stream) {
  // The default level takes several times as long, on a thread that other deliveries share.
  if (deflateInit(stream_.get(), Z_BEST_SPEED) != Z_OK) throw std::bad_alloc();
}

void Compressor::write(std::string_view bytes, std::string& output) {
  run_deflate(bytes, Z_NO_FLUSH, output);
}

void Compressor::finish(std::string& output) {
  run_deflate({}, Z_FINISH, output);
  output.append(2 * compressed_data_depth, '\0');
}

void Compressor::run_deflate(std::string_view bytes, int flush_mode, std::string& output) {
  if (!std::exchange(has_written_head_, true)) output += compressed_data_head;
  run_zlib(
      *stream_, bytes, [&] { return deflate(stream_.get(), flush_mode); },
      [&](std::string_view chunk) {
        output.append(ber::encode_header(ber::octet_string_tag, chunk.size())).append(chunk);
      });
}

SinkPtr make_decompressor(SinkPtr next) {
  return ber::make_content_reader(
      read_compressed_head, [next = std::move(next)](const std::string& head) mutable {
        if (!head.contains(zlib_identifier))
          throw Error("the compression algorithm is not zlib", modifier::decompression_failed);
        return std::make_unique<Decompressor>(std::move(next));
      });
}

}  // namespace waybill::as2
