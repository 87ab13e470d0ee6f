#include "tests/support/http.hpp"

#include <memory>

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace waybill::test {
namespace {

struct Download {
  const HttpRequest& request;
  HttpReply reply = {};
  bool is_stopped = false;
};

std::size_t append_body(char* bytes, std::size_t, std::size_t size, Download* download) {
  download->reply.text.append(bytes, size);
  download->is_stopped = download->request.should_stop && download->request.should_stop(download->reply.text);
  return download->is_stopped ? 0 : size;
}

[[noreturn]] void throw_missing(const Json& value, std::string_view pointer, const std::string& type_name) {
  throw std::runtime_error("no " + type_name + " at " + std::string(pointer) + " in " + serialize(value));
}

}  // namespace

Json parse_json(std::string_view text) {
  boost::json::error_code error;
  Json value = boost::json::parse(text, error, {}, {.max_depth = 256});
  if (error) throw std::runtime_error("not JSON: " + std::string(text));
  return value;
}

Json get_value(const Json& value, std::string_view pointer) {
  boost::json::error_code error;
  const Json* found = value.find_pointer(pointer, error);
  return found ? *found : Json();
}

std::string get_string(const Json& value, std::string_view pointer) {
  const Json found = get_value(value, pointer);
  if (!found.is_string()) throw_missing(value, pointer, "string");
  return std::string(found.get_string());
}

std::int64_t get_integer(const Json& value, std::string_view pointer) {
  const Json found = get_value(value, pointer);
  if (!found.is_int64()) throw_missing(value, pointer, "integer");
  return found.get_int64();
}

Timestamp get_timestamp(const Json& value, std::string_view pointer) {
  const auto time = parse_time(get_string(value, pointer));
  if (!time) throw_missing(value, pointer, "time");
  return *time;
}

JsonBody::JsonBody(const Json& value) : text(serialize(value)) {}

Json HttpReply::ok() const {
  if (status / 100 != 2)
    throw std::runtime_error("unexpected HTTP status " + std::to_string(status) + ": " + text);
  return text.empty() ? Json() : json();
}

HttpReply fetch(const HttpRequest& request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  curl_slist* header_list = curl_slist_append(nullptr, "Expect:");
  for (const auto& [name, value] : request.headers)
    header_list = curl_slist_append(header_list, (name + ": " + value).c_str());

  Download download{request};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, long{request.timeout_ms});
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, header_list);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, long{request.method == "HEAD"});
  if (!request.body.empty() || request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
  const CURLcode result = curl_easy_perform(curl);
  curl_slist_free_all(header_list);
  if (result != CURLE_OK && !download.is_stopped)
    return {0, {}, curl_easy_strerror(result) + (": " + download.reply.text)};

  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  download.reply.status = static_cast<int>(status);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));) {
    download.reply.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
  return download.reply;
}

}  // namespace waybill::test
