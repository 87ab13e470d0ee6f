// The rules for a document that a partner has sent, by any transport.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "events/task/document_chunker.hpp"
#include "events/task/task.hpp"

namespace waybill {

inline constexpr std::string_view document_received_type = "waybill.document.received";

struct InboundDocument {
  std::string partner;
  /// `http`, `as2`, `sftp` or `ftp`.
  std::string transport;
  /// A document with the same partner, transport and key is a repeat. If it is empty, none is.
  std::string idempotency_key;
  /// These two may be empty, and may be any bytes that the partner has sent.
  std::string content_type;
  std::string file_name;
  /// Valid UTF-8. `partner`, `transport` and `file_name` are added to them.
  std::map<std::string, std::string> attributes;
  /// See schema::Receive.
  std::string evidence;
  std::string output;
  /// Set if the key alone does not identify the document, so that other bytes are no conflict.
  bool is_identified_by_content = false;
};

/// `content` is closed, and its chunks are stored.
schema::ReceiveT make_receive_request(InboundDocument document, DocumentChunker& content);

/// The message that announces the task `inbound`, as in schema::Publish. The same task always yields the same
/// message, so publishing it again creates only the missing tasks.
schema::SubmissionT make_received_message(FrameSource& frames, const Task& inbound);

}  // namespace waybill
