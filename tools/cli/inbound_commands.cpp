#include <cstdio>
#include <system_error>

#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

std::string format_inbound_attributes(const Arguments& arguments) {
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const auto& [name, value] : arguments.get_pairs("--attribute", '=')) json.key(name).string(value);
  json.end_object();
  return text;
}

int receive_document(const Arguments& arguments, client::ApiClient& api) {
  const std::filesystem::path file = arguments.get_string("FILE");
  client::ApiRequest request{
      .method = "POST",
      .path = "/v1/partners/" + client::escape_path_segment(arguments.get_string("PARTNER")) + "/inbound",
      .query = {{"idempotency_key", arguments.get_string("--key", client::generate_random_key())}},
      .body_file = file,
      .content_type = select_content_type(arguments, file),
      .retry_safety = client::RetrySafety::safe};
  if (file.empty() || std::filesystem::is_directory(file)) throw UsageError("FILE must be a file, or -");
  const std::string file_name =
      arguments.get_string("--file-name", file == "-" ? "" : file.filename().string());
  if (!file_name.empty()) request.query.emplace_back("file_name", file_name);
  if (arguments.has("--attribute"))
    request.query.emplace_back("attributes", format_inbound_attributes(arguments));

  const json::SharedValue receipt = client::parse_response_body(api.send(request).body);
  arguments.is_json_output() ? print_json(receipt) : print_line(receipt["id"].get_text());
  return 0;
}

int download_document(const Arguments& arguments, client::ApiClient& api) {
  int write_error = 0;
  api.send(
      {.path = "/v1/documents/" + client::escape_path_segment(arguments.get_string("DOCUMENT")) + "/content",
       .on_data = [&](std::string_view bytes) {
         if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) < bytes.size() || std::fflush(stdout))
           write_error = errno;
         return write_error == 0;
       }});
  if (write_error) throw std::system_error(write_error, std::generic_category(), "cannot write the document");
  return 0;
}

const Registration inbound_commands(Section::deliveries, [](Command& program) {
  program.add_subcommand("receive", "Store a file as a document from a partner, and print its task's id")
      .add_argument("PARTNER", "The partner that has sent it")
      .add_argument("FILE", "The document; - is standard input")
      .add_option("--content-type", "TYPE", "Default: by the file's extension")
      .add_option("--file-name", "NAME", "The attribute file_name (default: the file's name)")
      .add_option("--attribute", "NAME=VALUE", "Another attribute, which subscriptions can match",
                  Cardinality::any)
      .add_option("--key", "KEY", "An idempotency key")
      .add_example("waybill receive acme order.x12 --key order-17")
      .set_client_action(receive_document);
  program.add_subcommand("download", "Write a document's bytes to standard output")
      .add_argument("DOCUMENT", "The document's id")
      .add_example("waybill download PO-1 > order.x12")
      .set_client_action(download_document);
});

}  // namespace
}  // namespace waybill::cli
