// RemoteDirectory over FTP and FTPS, with libcurl.
#include <algorithm>
#include <climits>
#include <span>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "actors/executors/file_transfer/directory_listing.hpp"
#include "actors/executors/file_transfer/remote_directory.hpp"
#include "events/support/limits.hpp"
#include "events/support/url.hpp"

namespace waybill::delivery {
namespace {

/// The last line of a reply (RFC 959, 4.2).
struct FtpReply {
  bool is_error() const { return code >= 400; }
  bool is_transfer_start() const { return code == 125 || code == 150; }

  ReplyCode code = 0;
  std::string line;
};

/// Port 21 is plaintext until AUTH TLS, so there `ftps` can only mean explicit TLS.
std::string get_ftp_url(const PartnerUrl& url) {
  return url.scheme == "ftps" && url.port == 21 ? "ftp" + url.text.substr(url.scheme.size()) : url.text;
}

/// Classifies a transfer that libcurl ended with `code`, after the server's `reply`.
[[noreturn]] void throw_ftp_error(CURLcode code, const FtpReply& reply, const std::string& message) {
  const auto error_code = reply.is_error() ? std::optional(reply.code) : std::nullopt;
  switch (reply.code) {
    case 421:  // Closing the control connection.
    case 530:  // Not logged in.
      throw ConnectionError(message, error_code);
    case 451:  // A local error, which is how vsftpd reports a full disk.
    case 452:  // Insufficient storage.
      throw TransferError(schema::FailureCause::unavailable, fmt::format("{}{}", message, full_disk_hint),
                          error_code);
    case 425:  // No data connection.
    case 522:  // The data connection's TLS was rejected.
    case 532:  // An account is required.
      throw TransferError(schema::FailureCause::unavailable, message, error_code);
    default:
      break;
  }
  switch (code) {
    case CURLE_UPLOAD_FAILED:
    case CURLE_PARTIAL_FILE:
    case CURLE_REMOTE_FILE_NOT_FOUND:
    case CURLE_FTP_COULDNT_RETR_FILE:
    case CURLE_REMOTE_DISK_FULL:     // 552: this file exceeds the quota.
    case CURLE_ABORTED_BY_CALLBACK:  // The document could not be read.
      throw TransferError(schema::FailureCause::document, message, error_code);
    case CURLE_REMOTE_ACCESS_DENIED:  // CWD failed.
      throw TransferError(schema::FailureCause::unavailable, message, error_code);
    default:
      throw ConnectionError(message, error_code);
  }
}

class FtpDirectory final : public RemoteDirectory {
 public:
  explicit FtpDirectory(const ConnectionContext& context)
      : context_(context),
        url_(get_ftp_url(context.endpoint.url)),
        handle_(context.transport_context.addresses, url_.substr(0, url_.find(':')),
                context.endpoint.credentials.tls) {
    context.canceller.attach(handle_);
    handle_.set(CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    handle_.set(CURLOPT_CLOSESOCKETDATA, this);
    handle_.set(CURLOPT_XFERINFOFUNCTION, handle_progress);
    handle_.set(CURLOPT_XFERINFODATA, this);
    const Credentials& credentials = context.endpoint.credentials;
    if (credentials.auth.contains("username")) {
      handle_.set(CURLOPT_USERNAME, credentials.auth.get("username").c_str());
      handle_.set(CURLOPT_PASSWORD, credentials.auth.get("password").c_str());
    }
    // Data goes to the server itself, whatever address its reply to PASV names.
    handle_.set(CURLOPT_FTP_SKIP_PASV_IP, 1L);
    if (context.endpoint.url.scheme == "ftps" || credentials.has_tls) {
      handle_.set(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_ALL));
    }
    handle_.set(CURLOPT_HEADERFUNCTION, record_reply);
    handle_.set(CURLOPT_HEADERDATA, this);
    log_in();
  }

  void check_exists() override { check_result(send_commands({})); }

  ReplyCode store_file(const std::string& name, ContentReader& content, bool& is_opened) override {
    prepare_data_transfer(name);
    handle_.set(CURLOPT_UPLOAD, 1L);
    handle_.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(content.size()));
    const CURLcode code = perform_transfer(&content);
    is_opened = code == CURLE_OK || std::ranges::any_of(replies_, &FtpReply::is_transfer_start);
    check_result(code);
    return handle_.get_status();
  }

  std::optional<std::uint64_t> get_file_size(const std::string& name) override {
    // SIZE depends on the transfer type (RFC 3659, 4).
    const FtpReply reply = run_commands({"TYPE I", "SIZE " + name}).back();
    std::uint64_t size = 0;
    if (reply.code != 213 || !absl::SimpleAtoi(reply.line.substr(3), &size)) return std::nullopt;
    return size;
  }

  std::optional<std::uint64_t> get_free_bytes() override { return std::nullopt; }

  RequestResult rename_file(const std::string& source, const std::string& target) override {
    return get_result(run_commands({"RNFR " + source, "RNTO " + target}));
  }

  RequestResult remove_file(const std::string& name) override {
    return get_result(run_commands({"DELE " + name}));
  }

  std::vector<std::string> list_names() override {
    std::string listing;
    prepare_data_transfer("");
    const CURLcode code = perform_transfer(nullptr, [&](std::string_view bytes) {
      if (listing.append(bytes).size() > listing_bytes_max)
        throw std::length_error(fmt::format("the directory's listing is over {} bytes", listing_bytes_max));
    });
    const std::string line = replies_.empty() ? "" : absl::AsciiStrToLower(replies_.back().line);
    // That is how some servers list an empty directory.
    if (code == CURLE_FTP_COULDNT_RETR_FILE && (line.contains("no files") || line.contains("no such file")))
      return {};
    check_result(code);
    // vsftpd reports this with 226.
    if (line.contains("failed to open"))
      throw TransferError(schema::FailureCause::unavailable,
                          "the server could not list the directory (" + replies_.back().line + ")");
    return parse_name_list(listing);
  }

  std::optional<FileVersion> get_file_version(const std::string& name) override {
    const auto replies = run_commands({"TYPE I", "SIZE " + name, "MDTM " + name});
    const FtpReply &size_reply = replies[1], &time_reply = replies[2];
    if (size_reply.code == 550 || time_reply.code == 550) return std::nullopt;
    std::uint64_t size = 0;
    const std::optional<Timestamp> time = parse_modification_time(time_reply.line);
    if (time && size_reply.code == 213 && absl::SimpleAtoi(size_reply.line.substr(3), &size))
      return FileVersion{size, *time};
    throw TransferError(
        schema::FailureCause::unavailable,
        fmt::format("the server must answer SIZE and MDTM ({})", (time ? size_reply : time_reply).line));
  }

  void fetch_file(const std::string& name, std::uint64_t, const ByteSink& sink) override {
    prepare_data_transfer(name);
    check_result(perform_transfer(nullptr, sink));
  }

 private:
  static constexpr std::size_t listing_bytes_max = 32 * limits::mib;
  /// libcurl 7.88 can miss that a TLS data connection is ready, and would then wait 200 ms for a timer.
  static constexpr int poll_interval_ms = 10;
  /// Long enough for TLS 1.3 session tickets to arrive, if the server waits for FIN before it closes.
  static constexpr Millis server_close_timeout_ms = 1'000;
  static constexpr std::size_t reply_count_max = 64;
  static constexpr std::size_t reply_bytes_max = 512;

  // Servers require each data connection to resume the control connection's TLS session. libcurl 7.88 can
  // do so only once under TLS 1.3, whose tickets are single-use. So TLS 1.2 is preferred, and a server that
  // has only TLS 1.3 gets a login for each file.
  void log_in() {
    handle_.set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2} | long{CURL_SSLVERSION_MAX_TLSv1_2});
    CURLcode code = send_commands({});
    if (code == CURLE_SSL_CONNECT_ERROR) {
      is_tls_1_3_ = true;
      handle_.set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2} | long{CURL_SSLVERSION_MAX_TLSv1_3});
      code = send_commands({});
    }
    check_result(code);
  }

  /// An empty `name` lists the directory.
  void prepare_data_transfer(const std::string& name) {
    if (is_tls_1_3_ && std::exchange(is_ticket_used_, true)) multi_.reset(curl_multi_init());
    handle_.set(CURLOPT_URL, (url_ + percent_encode(name)).c_str());
    handle_.set(CURLOPT_NOBODY, 0L);
    handle_.set(CURLOPT_UPLOAD, 0L);
    handle_.set(CURLOPT_DIRLISTONLY, static_cast<long>(name.empty()));
    handle_.set(CURLOPT_POSTQUOTE, nullptr);
  }

  static std::size_t record_reply(char* bytes, std::size_t, std::size_t size, void* self) noexcept {
    std::vector<FtpReply>& replies = static_cast<FtpDirectory*>(self)->replies_;
    const std::string line(bytes, std::min(size, reply_bytes_max));
    if (size > 3 && line[3] == ' ' && std::ranges::all_of(line.substr(0, 3), absl::ascii_isdigit)) {
      if (replies.size() == reply_count_max) replies.erase(replies.begin());
      replies.push_back({static_cast<ReplyCode>(std::stoi(line.substr(0, 3))),
                         std::string(absl::StripTrailingAsciiWhitespace(line))});
    }
    return size;
  }

  // libcurl 7.88 tries once to send close_notify, just after the file's last byte. If the send buffer is full
  // then, the server sees a truncated TLS stream and rejects the file. So this waits for space first.
  static int handle_progress(void* self, curl_off_t, curl_off_t, curl_off_t file_size,
                             curl_off_t sent_size) noexcept {
    const auto& directory = *static_cast<FtpDirectory*>(self);
    Canceller& canceller = directory.context_.canceller;
    if (file_size > 0 && sent_size == file_size) {
      for (const int socket : canceller.list_open_sockets())
        directory.wait_for_socket(socket, POLLOUT, INT_MAX);
    }
    return canceller.is_cancelled();
  }

  /// Also returns at the attempt's deadline, and when it is cancelled.
  void wait_for_socket(curl_socket_t socket, short events, Millis timeout_ms) const {
    pollfd descriptor{.fd = socket, .events = events, .revents = 0};
    poll(&descriptor, 1, std::clamp<Millis>(context_.get_remaining_ms(), 0, timeout_ms));
  }

  static int close_socket(void* self, curl_socket_t socket) noexcept {
    auto& directory = *static_cast<FtpDirectory*>(self);
    const bool is_data_socket = directory.is_running_ && !directory.half_closed_socket_ &&
                                !directory.replies_.empty() && directory.replies_.back().is_transfer_start();
    if (!is_data_socket) return directory.context_.canceller.close_socket(socket);
    directory.half_close(socket);
    return 0;
  }

  // libcurl 7.88 closes the data socket as soon as the kernel has the last byte. If anything arrives after
  // that, as TLS 1.3 session tickets do, the kernel sends RST and discards what it has yet to send. So the
  // socket stays open until the server's final reply. A proxy may turn FIN into such a close of its own, so
  // under TLS 1.3, where close_notify has marked the end, the server may close first.
  void half_close(curl_socket_t socket) {
    if (is_tls_1_3_) wait_for_socket(socket, POLLRDHUP, server_close_timeout_ms);
    shutdown(socket, SHUT_WR);
    half_closed_socket_ = socket;
  }

  static RequestResult get_result(std::span<const FtpReply> replies) {
    const auto error = std::ranges::find_if(replies, &FtpReply::is_error);
    if (error != replies.end()) return std::unexpected(ErrorReply{error->code, error->line});
    return {};
  }

  /// Returns one reply for each command, valid until the next transfer.
  std::span<const FtpReply> run_commands(std::initializer_list<std::string> commands) {
    check_result(send_commands(commands));
    if (replies_.size() < commands.size()) throw ConnectionError("the server sent a malformed FTP reply");
    return std::span(replies_).last(commands.size());
  }

  /// Logs in and enters the directory first, unless the connection is already there.
  CURLcode send_commands(std::initializer_list<std::string> commands) {
    commands_ = {};
    // With the asterisk, libcurl does not treat an error reply as a failed transfer.
    for (const std::string& command : commands) commands_.append('*' + command);
    handle_.set(CURLOPT_URL, url_.c_str());
    handle_.set(CURLOPT_UPLOAD, 0L);
    handle_.set(CURLOPT_NOBODY, 1L);
    handle_.set(CURLOPT_DIRLISTONLY, 0L);
    handle_.set(CURLOPT_POSTQUOTE, commands_.get());
    return perform_transfer(nullptr);
  }

  CURLcode perform_transfer(ContentReader* content, ByteSink sink = nullptr) {
    replies_.clear();
    handle_.prepare(context_.get_remaining_ms(), content);
    handle_.set_reply_sink(std::move(sink));
    CURLcode code = run_libcurl();
    while (handle_.prepare_next_run(code)) code = run_libcurl();
    return code;
  }

  // After a quick reply to EPSV, libcurl 7.88 has no socket to wait for, and curl_easy_perform sleeps for a
  // second. curl_multi_wait returns at once then.
  CURLcode run_libcurl() {
    is_running_ = true;
    const absl::Cleanup close_data_socket = [this] {
      is_running_ = false;
      if (const auto socket = std::exchange(half_closed_socket_, {}))
        context_.canceller.close_socket(*socket);
    };
    CURLM* const multi = multi_.get();
    CURLMcode error = curl_multi_add_handle(multi, handle_.get());
    for (int running_count = 0;
         !error && !(error = curl_multi_perform(multi, &running_count)) && running_count;) {
      int ready_count = 0;
      error = curl_multi_wait(multi, nullptr, 0, poll_interval_ms, &ready_count);
      if (!ready_count) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    int queued_count = 0;
    const CURLMsg* const message = curl_multi_info_read(multi, &queued_count);
    const CURLcode code = message ? message->data.result : CURLE_FAILED_INIT;
    curl_multi_remove_handle(multi, handle_.get());
    if (error) throw ConnectionError(curl_multi_strerror(error));
    return code;
  }

  void check_result(CURLcode code) const {
    if (code == CURLE_OK) return;
    const FtpReply reply = replies_.empty() ? FtpReply{} : replies_.back();
    // libcurl reports 421 as a timeout.
    std::string message =
        reply.code == 421 ? "the server closed the connection" : handle_.describe_error(code);
    if (reply.is_error()) message += fmt::format(" ({})", reply.line);
    if (code == CURLE_LOGIN_DENIED) message = "the server refused the login in auth: " + message;
    if (code == CURLE_SSL_CONNECT_ERROR && url_.starts_with("ftps")) {
      message += "; for a server that expects AUTH TLS, use ftp:// with \"tls\": {}";
    }
    throw_ftp_error(code, reply, message);
  }

  const ConnectionContext& context_;
  /// Of the directory.
  const std::string url_;
  bool is_tls_1_3_ = false;
  bool is_ticket_used_ = false;
  bool is_running_ = false;
  CurlStringList commands_;
  /// Of the latest transfer.
  std::vector<FtpReply> replies_;
  /// The data socket of the running transfer, once libcurl has finished with it.
  std::optional<curl_socket_t> half_closed_socket_;
  CurlHandle handle_;
  /// Keeps the control connection between transfers.
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
};

}  // namespace

std::unique_ptr<RemoteDirectory> open_ftp_directory(const ConnectionContext& context) {
  return std::make_unique<FtpDirectory>(context);
}

}  // namespace waybill::delivery
