#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <unistd.h>

#include "actors/executors/delivery/partner_url.hpp"
#include "events/support/limits.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/option_names.hpp"
#include "tools/cli/partner_options.hpp"
#include "tools/cli/task_options.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

struct OutgoingFile {
  std::filesystem::path path;
  /// 0 if unknown in advance, as for a pipe.
  std::int64_t size = 0;
  /// Empty to use the task's id.
  std::string document_id;
};

std::int64_t get_upload_size(const std::string& path) {
  if (path == "-") return 0;
  if (access(path.c_str(), R_OK) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  if (std::filesystem::is_directory(path))
    throw std::runtime_error(path + " is a directory; specify the files in it");
  const std::uintmax_t size = std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0;
  if (size > limits::document_bytes_max) {
    throw std::runtime_error(
        fmt::format("{} has over {} MiB; split it", path, limits::document_bytes_max / limits::mib));
  }
  return static_cast<std::int64_t>(size);
}

/// Validates the partners and every file before the first upload.
class FileDelivery {
 public:
  FileDelivery(const Arguments& arguments, client::ApiClient& api)
      : arguments_(arguments), api_(api), key_(arguments.get_string("--key", client::generate_random_key())) {
    if (key_.empty()) throw UsageError("--key must not be empty");
    if (arguments.has("--header")) {
      JsonWriter json(headers_json_);
      write_header_options(json, arguments);
    }
    partners_.push_back(arguments.get_string("PARTNER"));
    for (const std::string& partner : arguments.get_all("--also")) partners_.push_back(partner);
    bool stores_files = false;
    for (const std::string& partner : partners_) {
      stores_files |= !delivery::is_http_url(
          api.get("/v1/partners/" + client::escape_path_segment(partner))["url"].get_text());
    }
    std::set<std::string> ids;
    for (const std::string& path : arguments.get_all("FILE")) {
      files_.push_back({path, get_upload_size(path), make_document_id(path, stores_files)});
      bytes_total_ += files_.back().size;
      if (const std::string& id = files_.back().document_id; !id.empty() && !ids.insert(id).second) {
        throw UsageError(fmt::format(
            "two files would be the document {}; give each its own --id, or put {{name}} in it", id));
      }
    }
  }

  int run() {
    std::vector<std::string> ids;
    const auto record_task = [&](const json::SharedValue& task) {
      ids.push_back(task["id"].get_text());
      if (arguments_.has("--wait")) return;
      bar_.clear();
      arguments_.is_json_output() ? print_json(task) : print_line(ids.back());
    };
    for (const OutgoingFile& file : files_) {
      try {
        record_task(upload(file));
        for (std::size_t i = 1; i < partners_.size(); ++i) record_task(submit_to_partner(file, partners_[i]));
      } catch (const std::exception& error) {
        throw std::runtime_error(fmt::format("{}: {}", file.path.string(), describe_error(error)));
      }
      bytes_sent_ += file.size;
      ++files_sent_;
    }
    bar_.clear();
    return arguments_.has("--wait") ? wait_for_tasks(arguments_, api_, ids) : 0;
  }

 private:
  /// FTP and SFTP use the id as the file name. Multiple partners need an id to share one stored document.
  std::string make_document_id(const std::filesystem::path& file, bool stores_files) const {
    const std::string name = file.filename();
    if (arguments_.has("--id")) return absl::StrReplaceAll(arguments_.get_string("--id"), {{"{name}", name}});
    if (stores_files && file != "-") return name;
    return partners_.size() > 1 ? fmt::format("{}-{}", key_, files_.size() + 1) : "";
  }

  std::string make_idempotency_key() const {
    return files_.size() == 1 ? key_ : fmt::format("{}/{}", key_, files_sent_ + 1);
  }

  /// Writes the task options, with the file name as the attribute `file`.
  void write_settings(JsonWriter& json, const OutgoingFile& file) const {
    Arguments settings;
    for (const auto& entry : arguments_.values) {
      if (entry.first != "FILE") settings.values.insert(entry);
    }
    auto& attributes = settings.values["--attribute"];
    const bool has_file_attribute =
        std::ranges::any_of(attributes, [](const auto& pair) { return pair.starts_with("file="); });
    if (!has_file_attribute) attributes.push_back("file=" + file.path.filename().string());
    write_task_options(json, settings);
  }

  json::SharedValue upload(const OutgoingFile& file) {
    std::string settings;
    JsonWriter json(settings);
    write_settings(json.begin_object(), file);
    json.end_object();
    client::ApiRequest request{
        .method = "POST",
        .path = "/v1/partners/" + client::escape_path_segment(partners_.front()) + "/documents",
        .query = {{"idempotency_key", make_idempotency_key()}, {"task", settings}},
        .body_file = file.path,
        .content_type = select_content_type(arguments_, file.path),
        .retry_safety = client::RetrySafety::safe};
    if (!headers_json_.empty()) request.headers.push_back("Waybill-Headers: " + headers_json_);
    if (!file.document_id.empty()) request.query.emplace_back("id", file.document_id);
    const std::string label = fmt::format("{} of {}: {}", files_sent_ + 1, files_.size(), file.path.string());
    request.on_sent = [&, drawn_at = Millis{0}](std::int64_t bytes) mutable {
      const Millis tenth = system_clock().steady() / 100;
      if (std::exchange(drawn_at, tenth) != tenth) bar_.show(bytes_sent_ + bytes, bytes_total_, label);
    };
    return client::parse_response_body(api_.send(request).body);
  }

  json::SharedValue submit_to_partner(const OutgoingFile& file, const std::string& partner) {
    std::string task;
    JsonWriter json(task);
    json.begin_object().key("partner").string(partner).key("idempotency_key").string(make_idempotency_key());
    write_settings(json.key("document").begin_object().key("id").string(file.document_id).end_object(), file);
    if (!headers_json_.empty()) json.key("headers").raw(headers_json_);
    json.end_object();
    return api_.post("/v1/tasks", task, client::RetrySafety::safe);
  }

  std::string describe_error(const std::exception& error) const {
    const auto* request_error = dynamic_cast<const RequestError*>(&error);
    std::string text = request_error ? describe_request_error(*request_error, arguments_) : error.what();
    if (request_error && request_error->code == "document_conflict") {
      text +=
          ", as with --id \"$(date +%F)-{name}\", which also changes the remote file name "
          "unless the partner has a fixed --file-name";
    }
    if (files_sent_) text += "\nwaybill: the files before it were submitted, and those after it were not";
    return text;
  }

  const Arguments& arguments_;
  client::ApiClient& api_;
  /// --key, or a random key, so that a request whose response was lost can be retried safely.
  std::string key_;
  /// Empty without --header.
  std::string headers_json_;
  std::vector<std::string> partners_;
  std::vector<OutgoingFile> files_;
  std::size_t files_sent_ = 0;
  std::int64_t bytes_sent_ = 0;
  std::int64_t bytes_total_ = 0;
  ProgressBar bar_;
};

const Registration deliver_command(Section::deliveries, [](Command& program) {
  Command& deliver =
      program.add_subcommand("deliver", "Deliver files to a partner, and print the tasks' ids")
          .add_argument("PARTNER", "The receiving partner")
          .add_argument("FILE", "Each is one document, sent byte for byte; - is standard input",
                        Cardinality::at_least_one)
          .add_option("--also", "PARTNER", "An additional partner that receives the same documents",
                      Cardinality::any)
          .add_option("--id", "ID",
                      "The document's id; {name} is the file's name, the default for FTP and SFTP")
          .add_option("--content-type", "TYPE", "Default: by the file's extension")
          .add_option("--header", "NAME:VALUE", "An HTTP header for these deliveries; the value may be @FILE",
                      Cardinality::any)
          .add_option("--key", "KEY", "An idempotency key. Of several files, the Nth gets KEY/N")
          .add_flag("--wait", "Wait for the outcome, as `waybill wait` does");
  declare_task_options(deliver);
  deliver.add_example("waybill deliver acme order.xml --wait")
      .add_example("waybill deliver bank out/*.csv --id \"$(date +%F)-{name}\" --also archive")
      .add_example("make-report | waybill deliver acme - --content-type application/json")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return FileDelivery(arguments, api).run();
      });
});

}  // namespace
}  // namespace waybill::cli
