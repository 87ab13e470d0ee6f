#include "tools/clients/cpp/core/transport.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <system_error>

#include <arpa/inet.h>
#include <sys/stat.h>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include "events/support/url.hpp"

namespace waybill::client {
namespace {

struct Download {
  CURL* easy;
  const ApiRequest& request;
  TransferResult& result;
  bool is_ended_by_caller = false;
  std::exception_ptr exception;
};

int get_response_status(CURL* easy) {
  long status = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::size_t receive_body(char* bytes, std::size_t, std::size_t size, void* context) {
  auto& download = *static_cast<Download*>(context);
  if (!download.request.on_data || get_response_status(download.easy) / 100 != 2) {
    download.result.response.body.append(bytes, size);
    return size;
  }
  download.result.is_final = true;
  try {
    download.is_ended_by_caller = !download.request.on_data({bytes, size});
  } catch (...) {
    download.exception = std::current_exception();
  }
  return download.is_ended_by_caller || download.exception ? 0 : size;
}

std::size_t read_upload(char* bytes, std::size_t, std::size_t size, void* context) {
  auto* file = static_cast<std::FILE*>(context);
  const std::size_t count = std::fread(bytes, 1, size, file);
  // A read error must not be mistaken for the end of the file.
  return std::ferror(file) ? CURL_READFUNC_ABORT : count;
}

/// Prevents libcurl from resending the request when a reused connection fails.
int allow_single_send(void* send_count, char*, char*, int, int) {
  return ++*static_cast<int*>(send_count) == 1 ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

/// Returns whether the file can be read a second time.
bool configure_file_upload(CURL* easy, std::FILE* file, const std::filesystem::path& path) {
  struct stat file_status{};
  if (!file || fstat(fileno(file), &file_status) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  }
  if (S_ISDIR(file_status.st_mode))
    throw std::runtime_error(path.string() + " is a directory; specify the files in it");
  curl_easy_setopt(easy, CURLOPT_POST, 1L);
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_upload);
  curl_easy_setopt(easy, CURLOPT_READDATA, file);
  const bool is_regular_file = file != stdin && S_ISREG(file_status.st_mode);
  if (is_regular_file)
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(file_status.st_size));
  return is_regular_file;
}

CURLcode run_transfer(CURLM* pool, CURL* easy, const ApiRequest& request) {
  curl_multi_add_handle(pool, easy);
  const absl::Cleanup remove_handle = [&] { curl_multi_remove_handle(pool, easy); };
  while (!request.is_cancelled || !request.is_cancelled()) {
    int count = 0;
    curl_multi_perform(pool, &count);
    if (const CURLMsg* done = curl_multi_info_read(pool, &count)) return done->data.result;
    if (curl_off_t sent = 0;
        request.on_sent && curl_easy_getinfo(easy, CURLINFO_SIZE_UPLOAD_T, &sent) == CURLE_OK) {
      request.on_sent(sent);
    }
    curl_multi_poll(pool, nullptr, 0, 100, nullptr);
  }
  return CURLE_ABORTED_BY_CALLBACK;
}

}  // namespace

std::string escape_path_segment(std::string_view segment) { return percent_encode(segment); }

bool is_loopback_url(const std::string& url) {
  const ParsedUrl parsed(url);
  const auto scheme = parsed.get_part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") {
    throw std::runtime_error("the server's URL is '" + url + "'; write it like http://127.0.0.1:7420");
  }
  const std::string host = parsed.get_part(CURLUPART_HOST).value_or("");
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]";
}

ApiClient::Transport::Transport(const ConnectionOptions& connection)
    : connection_(connection), is_loopback_(is_loopback_url(connection.url)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  pool_ = curl_multi_init();
}

ApiClient::Transport::~Transport() { curl_multi_cleanup(pool_); }

std::string ApiClient::Transport::build_url(const ApiRequest& request) const {
  std::string url = connection_.url.substr(0, connection_.url.find_last_not_of('/') + 1) + request.path;
  const auto add = [&](std::string_view name, std::string_view value) {
    url += (url.contains('?') ? '&' : '?') + escape_path_segment(name) + '=' + escape_path_segment(value);
  };
  for (const auto& [name, value] : request.query) add(name, value);
  const bool has_domain = std::ranges::contains(request.query, "domain", &Query::value_type::first);
  if (!connection_.domain.empty() && !has_domain) add("domain", connection_.domain);
  return url;
}

TransferResult ApiClient::Transport::perform(const ApiRequest& request) {
  TransferResult result;
  CURL* easy = curl_easy_init();
  curl_slist* headers = nullptr;
  std::FILE* file = nullptr;
  const absl::Cleanup release = [&] {
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    if (file && file != stdin) std::fclose(file);
  };
  const auto add_header = [&](const std::string& line) {
    if (line.find_first_of("\r\n") != line.npos) {
      throw std::runtime_error(line.substr(0, line.find(':')) + " must not contain a line break");
    }
    headers = curl_slist_append(headers, line.c_str());
  };

  add_header("Authorization: Bearer " + connection_.token);
  add_header("Expect:");
  for (const auto& line : connection_.headers) add_header(line);
  for (const auto& line : request.headers) add_header(line);
  if (request.method != "GET" && request.method != "DELETE") {
    add_header("Content-Type: " + request.content_type);
    if (request.body_file.empty()) {
      curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
    } else {
      file = request.body_file == "-" ? stdin : std::fopen(request.body_file.c_str(), "rbe");
      result.is_final = !configure_file_upload(easy, file, request.body_file);
    }
  }

  Download download{easy, request, result};
  char message[CURL_ERROR_SIZE] = "";
  curl_easy_setopt(easy, CURLOPT_URL, build_url(request).c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, message);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, static_cast<long>((request.idle_timeout_ms + 999) / 1000));
  int send_count = 0;
  if (request.method != "GET" && request.retry_safety == RetrySafety::unsafe) {
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, allow_single_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, &send_count);
  }
  if (const char* authority = std::getenv("WAYBILL_CA"); authority && *authority) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, authority);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  // A loopback server's token must not be sent to a proxy from the environment.
  if (is_loopback_) curl_easy_setopt(easy, CURLOPT_PROXY, "");

  const CURLcode code = run_transfer(pool_, easy, request);
  if (download.exception) std::rethrow_exception(download.exception);
  result.response.status = get_response_status(easy);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(easy, CURLH_HEADER, -1, header));) {
    result.response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
  curl_off_t retry_after_s = 0;
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after_s);
  result.retry_after_ms = std::clamp<curl_off_t>(retry_after_s, 0, 30) * 1000;
  // A server that rejects an upload may close the connection before the body is fully sent.
  const bool has_error_status = result.response.status >= 400;
  if (code != CURLE_OK && !download.is_ended_by_caller && !has_error_status) {
    result.error = send_count > 1 ? "the connection was lost" : *message ? message : curl_easy_strerror(code);
    result.is_unsent =
        send_count == 0 && (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
      result.error += "; WAYBILL_CA can name a certificate to trust";
    const bool is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    if (is_untrusted) throw UnreachableError("cannot trust " + connection_.url + ": " + result.error);
    if (code == CURLE_ABORTED_BY_CALLBACK) result.is_final = true;
  }
  return result;
}

}  // namespace waybill::client
