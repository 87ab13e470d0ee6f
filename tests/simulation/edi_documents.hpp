// Builds small X12 and EDIFACT interchanges, and the request that receives one.
#pragma once

#include <algorithm>

#include <fmt/format.h>

#include "events/inbound/inbound_document.hpp"

namespace waybill::simulation {

inline std::string make_edifact_order(int reference, std::string_view sender = "A") {
  return fmt::format("UNB+UNOC:3+{1}+B+1:1+{0}'UNH+1+ORDERS'UNT+2+1'UNZ+1+{0}'", reference, sender);
}

/// Has one group with one transaction set, whose content is `segments`. `control_number` is ISA13 and GS06.
inline std::string make_x12_interchange(std::string_view sender, std::string_view recipient,
                                        int control_number, std::string_view functional_id,
                                        int transaction_set_id, std::string_view segments) {
  return fmt::format(
      "ISA*00*          *00*          *ZZ*{5:15}*ZZ*{6:15}*270104*0900*U*00401*{0:09}*0*P*>~"
      "GS*{1}*{5}*{6}*20270104*0900*{0}*X*004010~ST*{2}*0001~{3}SE*{4}*0001~GE*1*{0}~IEA*1*{0:09}~",
      control_number, functional_id, transaction_set_id, segments, std::ranges::count(segments, '~') + 2,
      sender, recipient);
}

inline std::string make_x12_order(int control_number) {
  return make_x12_interchange("A", "B", control_number, "PO", 850, "BEG*00~");
}

/// It matches the order only if its recipient is the order's sender.
inline std::string make_x12_997(int control_number, int order_control_number, bool is_accepted) {
  return make_x12_interchange(
      "B", "A", control_number, "FA", 997,
      fmt::format("AK1*PO*{}~AK9*{}~", order_control_number, is_accepted ? "A*1*1*1" : "R*1*1*0"));
}

/// `bytes` must fit in one chunk.
inline schema::ReceiveT make_receive(InboundDocument document, std::string_view bytes) {
  DocumentChunker content;
  content.append(bytes);
  content.close();
  return make_receive_request(std::move(document), content);
}

}  // namespace waybill::simulation
