#include "tools/server/engine/polling/directory_poller.hpp"

#include <algorithm>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "events/inbound/claimed_name.hpp"
#include "events/inbound/file_selection.hpp"
#include "events/inbound/inbound_document.hpp"
#include "events/support/content_type.hpp"
#include "events/support/limits.hpp"
#include "events/support/text.hpp"
#include "events/support/url.hpp"
#include "events/task/evidence.hpp"

namespace waybill {
namespace {

/// A server's reply may repeat the name. Replacing a very short one would garble the message.
std::string hide_file_name(const std::string& message, const std::string& remote_name) {
  const std::string name = get_original_name(remote_name);
  constexpr std::size_t hidden_name_bytes_min = 4;
  return name.size() < hidden_name_bytes_min ? message : absl::StrReplaceAll(message, {{name, "[file]"}});
}

}  // namespace

DirectoryPoller::Result DirectoryPoller::poll() {
  Result result;
  try {
    connection_.emplace(delivery::Endpoint(partner_, transports_.vault), transports_, canceller_);
    for (const std::string& name : observe_files(result)) {
      const delivery::FileVersion version = files_.at(name).version;
      try {
        collect_file(name, result);
      } catch (const delivery::TransferError& error) {
        if (canceller_.is_cancelled()) throw;
        // One file must not block the others, even if it always exceeds the timeout.
        if (dynamic_cast<const delivery::ConnectionError*>(&error)) directory_.reset();
        result.error = fmt::format("the file of {} bytes, modified at {}: {}", version.size,
                                   format_time(version.modified_at), hide_file_name(error.what(), name));
        prepare_directory();
      }
    }
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  directory_.reset();
  result.error = to_valid_utf8(result.error, limits::message_bytes_max);
  return result;
}

std::vector<std::string> DirectoryPoller::observe_files(Result& result) {
  std::map<std::string, ObservedFile> observed;
  const Millis started_at = system_clock().steady();
  for (const std::string& name : prepare_directory().list_names()) {
    if (!is_polled_file_name(get_original_name(name), settings_.pattern) || observed.contains(name)) continue;
    std::optional<delivery::FileVersion> version;
    try {
      version = prepare_directory().get_file_version(name);
    } catch (const delivery::ConnectionError&) {
      throw;
    } catch (const delivery::TransferError& error) {
      result.error = "a file is skipped: " + hide_file_name(error.what(), name);
    }
    if (!version) continue;
    const auto known = files_.find(name);
    observed[name] =
        known != files_.end() && known->second.version == *version ? known->second : ObservedFile{*version};
  }
  // The files of one listing share their times, so that they become stable together and keep their order.
  const Millis ended_at = system_clock().steady();
  std::vector<std::string> stable_names;
  for (auto& [name, file] : observed) {
    if (!file.since) file.since = ended_at;
    if (started_at - file.since >= settings_.stable_ms) stable_names.push_back(name);
  }
  result.has_unstable_file = stable_names.size() < observed.size();
  files_ = std::move(observed);
  std::ranges::sort(stable_names, {}, [&](const std::string& name) {
    return std::tie(files_.at(name).version.modified_at, name);
  });
  return stable_names;
}

void DirectoryPoller::collect_file(const std::string& name, Result& result) {
  ObservedFile& file = files_.at(name);
  if (file.version.size > limits::document_bytes_max) {
    throw delivery::TransferError(schema::FailureCause::document,
                                  fmt::format("it is over {} MiB", limits::document_bytes_max / limits::mib));
  }
  if (settings_.rename && !is_claimed_name(name)) return claim_file(name, result);
  if (!file.task) file.task = store_file(name, file.version);
  if (file.task && system_clock().steady() >= file.removable_at && is_unchanged(name)) {
    remove_file(name, file.task);
    files_.erase(name);
  }
}

void DirectoryPoller::claim_file(const std::string& name, Result& result) {
  // An upload may have begun since the listing, and could fail if its file were renamed.
  if (!is_unchanged(name)) return;
  ObservedFile& file = files_.at(name);
  const std::string claimed_name = generate_claimed_name(name);
  if (const auto renamed = prepare_directory().rename_file(name, claimed_name); !renamed) {
    if (!file.task && is_unchanged(name)) file.task = store_file(name, file.version);
    if (!file.task || !is_unchanged(name)) return;
    throw delivery::TransferError(
        schema::FailureCause::document,
        fmt::format(
            "it is stored as task {}, but not removed, because the server did not rename it to a name "
            "of {} bytes ({}). Have the partner allow that; or, if it never overwrites a file, set "
            "poll.rename to false",
            format_id(file.task), claimed_name.size(), renamed.error().description));
  }
  result.has_new_claim = true;
  // Any `task` is dropped: only what is read under the claimed name is known to be what will be removed.
  ObservedFile& claimed =
      files_[claimed_name] = {.version = file.version,
                              .since = file.since,
                              .removable_at = system_clock().steady() + settings_.stable_ms};
  files_.erase(name);
  // Another version must first become stable under the claimed name.
  if (is_unchanged(claimed_name)) claimed.task = store_file(claimed_name, claimed.version);
}

bool DirectoryPoller::is_unchanged(const std::string& name) {
  return prepare_directory().get_file_version(name) == files_.at(name).version;
}

TaskId DirectoryPoller::store_file(const std::string& name, const delivery::FileVersion& version) {
  DocumentChunker content;
  std::string prefix;
  prepare_directory().fetch_file(name, version.size, [&](std::string_view bytes) {
    prefix += bytes.substr(0, content_prefix_bytes - prefix.size());
    content.append(bytes);
    store_chunks(content);
  });
  // Some servers remove a file once it has been read. This is then its only copy.
  if (prepare_directory().get_file_version(name).value_or(version) != version) return 0;
  if (content.size() != version.size) {
    throw delivery::TransferError(schema::FailureCause::document,
                                  fmt::format("the server sent {} bytes of it", content.size()));
  }
  content.close();
  store_chunks(content);

  const delivery::PartnerUrl& url = connection_->endpoint.url;
  const std::string original_name = get_original_name(name);
  const std::string file_url = url.text + percent_encode(original_name);
  InboundDocument document{
      .partner = partner_.name,
      .transport = url.scheme == "sftp" ? "sftp" : "ftp",
      .idempotency_key = fmt::format("{} {}", file_url, version.modified_at),
      .content_type = guess_content_type(original_name, prefix),
      .file_name = original_name,
      .evidence = encode_evidence({.url = file_url}),
      .output = fmt::format(R"({{"modified_at":"{}"}})", format_time(version.modified_at)),
      .is_identified_by_content = true};
  return send_request_(make_request(partner_.domain, std::string(by_server),
                                    make_receive_request(std::move(document), content)))
      .ids.at(0);
}

void DirectoryPoller::store_chunks(DocumentChunker& content) {
  while (std::optional<schema::StoreChunkT> chunk = content.pop_chunk()) {
    content.add_position(
        send_request_(make_request(partner_.domain, std::string(by_server), std::move(*chunk))).position);
  }
}

void DirectoryPoller::remove_file(const std::string& name, TaskId task) {
  delivery::RemoteDirectory& directory = prepare_directory();
  std::string target = settings_.move_to + '/' + get_original_name(name);
  // An earlier file with the same name stays.
  if (!settings_.move_to.empty() && directory.get_file_size(target)) target += '.' + format_id(task);
  const delivery::RequestResult result =
      settings_.move_to.empty() ? directory.remove_file(name) : directory.rename_file(name, target);
  if (result) return;
  throw delivery::TransferError(
      schema::FailureCause::document,
      fmt::format("it is stored as task {}, but the server did not {} ({})", format_id(task),
                  settings_.move_to.empty() ? "delete it" : "move it to " + settings_.move_to,
                  result.error().description));
}

delivery::RemoteDirectory& DirectoryPoller::prepare_directory() {
  connection_->deadline = system_clock().steady() + partner_.partner->timeout_ms;
  if (!directory_) directory_ = delivery::open_remote_directory(*connection_);
  return *directory_;
}

}  // namespace waybill
