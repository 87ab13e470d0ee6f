// libFuzzer targets for waybill's parsers. WAYBILL_FUZZ selects one; the script `run` runs them. Each input
// must be rejected with the parser's documented error, or parse to a value that satisfies the checks.
#include <cstdlib>
#include <map>

#include <absl/strings/escaping.h>

#include "actors/executors/command/last_line_buffer.hpp"
#include "actors/executors/file_transfer/directory_listing.hpp"
#include "actors/executors/file_transfer/sftp_reply.hpp"
#include "actors/executors/file_transfer/ssh_private_key.hpp"
#include "actors/executors/http/http_reply.hpp"
#include "events/calendar/calendar.hpp"
#include "events/calendar/fields.hpp"
#include "events/commit/commit.hpp"
#include "events/commit/redaction.hpp"
#include "events/journal/kafka/membership_client_id.hpp"
#include "events/journal/kafka/record_key.hpp"
#include "events/support/credential_masking.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"
#include "events/task/evidence.hpp"
#include "events/task/failure_message.hpp"
#include "events/task/trace_context.hpp"
#include "tests/fuzz/as2_parsers.hpp"
#include "tests/fuzz/audit_parsers.hpp"
#include "tests/fuzz/commit_row_parser.hpp"
#include "tests/fuzz/crontab_parser.hpp"
#include "tests/fuzz/edi_parsers.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/server/api/tasks/stream_cursor.hpp"
#include "tools/server/http/request_target.hpp"

namespace waybill {
namespace {

void require(bool condition, const char* property) {
  if (!condition) throw std::logic_error(std::string("property violated: ") + property);
}

void fuzz_client_id(std::string_view input) {
  const auto member = kafka::parse_client_id(input);
  if (!member) return;
  require(!member->node.secret_fingerprints.empty(), "a member has a secret");
  const auto reparsed = kafka::parse_client_id(kafka::format_client_id(*member));
  require(reparsed && reparsed->node == member->node, "a client id round-trips");
}

/// The first two bytes select the time zone and the start time.
void fuzz_cron(std::string_view input) {
  constexpr std::string_view zones[] = {"", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia"};
  // Each is just before: a skipped hour, a repeated hour, a repeated half hour, a skipped day, timestamp_max.
  constexpr Timestamp starts[] = {1'805'007'599'000, 1'825'567'199'000, 1'806'764'399'000, 1'325'239'199'000,
                                  timestamp_max - 86'400'000};
  if (input.size() < 2) return;
  const auto pick = [&](std::size_t index, const auto& values) {
    return values[static_cast<unsigned char>(input[index]) % std::size(values)];
  };
  try {
    const Calendar calendar = Calendar::from_cron(input.substr(2), pick(0, zones));
    find_cron_ambiguity(input.substr(2));
    const Timestamp start = pick(1, starts);
    std::uint64_t count = 0;
    for (Timestamp last = start; count < 3;) {
      const std::optional<Timestamp> next = calendar.find_next_after(last);
      if (!next) return;
      require(*next > last && *next <= timestamp_max, "run times increase");
      require(calendar.find_next_after(*next - 1) == next, "a run is the same from just before it");
      require(calendar.count_between(start, *next) == ++count, "counting runs agrees with listing them");
      last = *next;
    }
  } catch (const RequestError& error) {
    require(std::string_view(error.what()).starts_with("cron "), "an error names its field");
  }
}

void fuzz_request_target(std::string_view input) {
  require(!http::is_valid_host(input) || input.find_first_of("/?#@ ") == input.npos,
          "a host has no delimiter");
  try {
    const std::string path = http::convert_to_origin_form("GET", input);
    require(path.starts_with('/') && input.ends_with(path.substr(1)),
            "the origin form is the target's suffix");
  } catch (const RequestError&) {
  }
}

void fuzz_duration(std::string_view input) {
  const std::optional<Millis> duration = cli::parse_duration(input);
  if (!duration) return;
  require(*duration >= 0 && *duration <= timestamp_max, "a duration is within range");
  require(cli::parse_duration(std::to_string(*duration) + "ms") == duration, "a duration round-trips");
}

void fuzz_time(std::string_view input) {
  const std::optional<Timestamp> time = parse_time(input);
  require(!time || parse_time(format_time(*time)) == time, "a time round-trips");
}

/// Also covers list cursors, which are ids.
void fuzz_id(std::string_view input) {
  const std::optional<std::uint64_t> id = parse_id(input);
  require(!id || format_id(*id) == input, "an id has one text form");
}

void fuzz_cursor(std::string_view input) {
  api::StreamCursor cursor;
  try {
    cursor = api::parse_cursor(input);
  } catch (const RequestError&) {
    return;
  }
  std::string text;
  api::append_cursor(text, cursor);
  require(api::parse_cursor(text) == cursor, "a cursor round-trips");
}

void fuzz_commit(std::string_view input) {
  // The fuzzer cannot guess checksums and hashes, so they are filled in. A compacted format 1 commit has no
  // hash to check, and goes through every other check.
  std::string bytes = std::string(sizeof(Sha256), 0).append(input);
  for (std::size_t offset = sizeof(schema::CommitHeader); offset < bytes.size();) {
    const std::string_view frame = std::string_view(bytes).substr(offset);
    if (!has_complete_frame(frame)) break;
    update_checksum(std::span(bytes).subspan(offset));
    offset += get_required_frame_size(frame);
  }
  std::ranges::copy(as_bytes(sha256(std::string_view(bytes).substr(sizeof(Sha256)))), bytes.begin());
  CommitPtr commit;
  try {
    commit = Commit::open(bytes);
  } catch (const CorruptionError&) {
    return;
  }
  const Sha256 digest = add_slots(commit)->compute_digest();
  const CommitPtr redacted =
      redact_commit(commit, [](const Frame& frame) { return static_cast<FrameAction>(frame.previous % 3); });
  require(redacted->compute_digest() == digest, "a redaction keeps the digest");
  require(add_slots(merge_commits(redacted, commit))->compute_digest() == digest, "a merge keeps the digest");
}

void fuzz_record_key(std::string_view input) {
  const auto key = kafka::RecordKey::parse(input);
  require(kafka::RecordKey::parse(key.to_string()) == key, "a record key round-trips");
}

void fuzz_frame(std::string_view input) {
  try {
    require(get_frame_bytes(parse_checked_frame(input, 0, 0)).size() <= input.size(),
            "a frame is within its bytes");
  } catch (const CorruptionError&) {
  }
}

void fuzz_sftp_reply(std::string_view input) {
  delivery::SftpReply reply;
  try {
    reply = delivery::decode_sftp_reply(input);
  } catch (const std::out_of_range&) {
    return;
  }
  require(input.contains(reply.text), "a reply's text is a substring of its payload");
  require(reply.type == SSH_FXP_HANDLE || reply.type == SSH_FXP_DATA ||
              reply.text.size() <= delivery::sftp_message_bytes_max,
          "a status message has at most sftp_message_bytes_max bytes");
  require(!reply.is_ok() || input.substr(5, 4) == std::string(4, '\0'), "only status 0 is a success");
  require(!reply.file_size || reply.type == SSH_FXP_ATTRS, "only ATTRS has a file size");
  for (const std::string& name : reply.names) require(input.contains(name), "each name is in the payload");
  require(!reply.supports_posix_rename || input.contains(delivery::posix_rename_extension),
          "a supported extension is named in the payload");
}

void fuzz_ftp_listing(std::string_view input) {
  for (const std::string& name : delivery::parse_name_list(input)) {
    require(!name.empty() && input.contains(name), "each name is in the listing");
    require(name.find_first_of(std::string_view("/\r\n\0", 4)) == name.npos,
            "no name leaves the directory or ends a command");
  }
  if (const auto time = delivery::parse_modification_time(input))
    require(format_time(*time).substr(5, 2) == input.substr(8, 2) || input.substr(16, 2) == "60",
            "a time keeps its month");
}

/// The input is used as PEM text, and as the binary content of each block type whose header is parsed.
void fuzz_private_key(std::string_view input) {
  const auto check_text = [](const std::string& text) {
    std::string block;
    try {
      block = delivery::extract_checked_key_block(text);
    } catch (const std::invalid_argument&) {
      return;
    }
    require(block.empty() || (block.starts_with("-----BEGIN ") && block.ends_with("PRIVATE KEY-----\n")),
            "the result is a private key block");
  };
  check_text(std::string(input));
  const std::string content = absl::Base64Escape({input.data(), input.size()});
  for (const std::string label : {"OPENSSH PRIVATE KEY", "ENCRYPTED PRIVATE KEY"}) {
    check_text("-----BEGIN " + label + "-----\n" + content + "\n-----END " + label + "-----\n");
  }
}

/// The input is a traceparent, a line feed and a tracestate.
void fuzz_trace_context(std::string_view input) {
  const std::size_t separator = std::min(input.find('\n'), input.size());
  schema::TaskSpecT spec, reparsed;
  set_trace_context(spec, input.substr(0, separator), input.substr(std::min(separator + 1, input.size())));
  require(std::ranges::all_of(spec.traceparent + spec.tracestate,
                              [](char byte) { return byte >= ' ' && byte <= '~'; }),
          "a trace context is safe in a header");
  require(spec.tracestate.size() <= 512, "a tracestate is bounded");
  set_trace_context(reparsed, spec.traceparent, spec.tracestate);
  require(reparsed.traceparent == spec.traceparent && reparsed.tracestate == spec.tracestate,
          "a trace context round-trips");
}

void fuzz_evidence(std::string_view input) {
  const std::string text(input);
  require(!mask_url(text + "?a&token=\x01\x02\x03").ends_with('\x03'), "a token in a query is hidden");
  require(!mask_url_path("https://a/" + std::string(16, '\x03') + text).starts_with("https://a/\x03"),
          "a token in a path is hidden");
  const std::string headers = mask_headers(text + "\nSet-Cookie: \x01\x02\x03", {});
  require(!headers.ends_with("\x03\n"), "a cookie is hidden");
  require(headers.size() <= masked_headers_bytes_max + 32, "the stored headers are bounded");
  const std::string bytes = encode_evidence(decode_evidence(input));
  require(encode_evidence(decode_evidence(bytes)) == bytes, "evidence round-trips");
}

void fuzz_keep_alive(std::string_view input) {
  if (input.contains('\n')) return;
  delivery::ReplyReader reader(/*is_head_request=*/false);
  reader.read("HTTP/1.1 204 \r\nKeep-Alive:" + std::string(input) + "\r\n\r\n");
  require(reader.is_connection_reusable(), "no value of Keep-Alive breaks the reply");
  const auto seconds = reader.reply().idle_timeout_seconds;
  require(!seconds || input.contains(std::to_string(*seconds)), "the timeout is a number in the header");
}

/// The input is a command's stderr, which arrives in two chunks.
void fuzz_failure_message(std::string_view input) {
  LastLineBuffer unsplit, split;
  unsplit.append(input);
  split.append(input.substr(0, input.size() / 2));
  split.append(input.substr(input.size() / 2));
  const std::string line = unsplit.get_last_line();
  require(line == split.get_last_line(), "the last line does not depend on the chunks");
  require(line == to_valid_utf8(line) && !line.contains('\n'), "the last line is one line of UTF-8");
  const std::string pattern = make_failure_pattern(input);
  require(pattern.size() <= input.size() && pattern.find_first_of("0123456789") == pattern.npos,
          "a pattern has no digit");
}

auto select_target() {
  const std::map<std::string_view, void (*)(std::string_view)> targets = {
      {"client_id", fuzz_client_id},
      {"archive", fuzz::fuzz_archive},
      {"as2_layers", fuzz::fuzz_as2_layers},
      {"as2_mime", fuzz::fuzz_as2_mime},
      {"bundle", fuzz::fuzz_bundle},
      {"envelopes", fuzz::fuzz_envelopes},
      {"cron", fuzz_cron},
      {"crontab", fuzz::fuzz_crontab},
      {"duration", fuzz_duration},
      {"time", fuzz_time},
      {"id", fuzz_id},
      {"cursor", fuzz_cursor},
      {"commit", fuzz_commit},
      {"commit_row", fuzz::fuzz_commit_row},
      {"row_block", fuzz::fuzz_row_block},
      {"frame", fuzz_frame},
      {"record_key", fuzz_record_key},
      {"evidence", fuzz_evidence},
      {"failure_message", fuzz_failure_message},
      {"trace_context", fuzz_trace_context},
      {"keep_alive", fuzz_keep_alive},
      {"request_target", fuzz_request_target},
      {"ftp_listing", fuzz_ftp_listing},
      {"sftp_reply", fuzz_sftp_reply},
      {"private_key", fuzz_private_key}};
  const char* name = std::getenv("WAYBILL_FUZZ");
  require(name && targets.contains(name), "WAYBILL_FUZZ names a target");
  return targets.at(name);
}

}  // namespace
}  // namespace waybill

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = waybill::select_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
