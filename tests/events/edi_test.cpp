#include <array>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <boost/test/unit_test.hpp>

#include "events/edi/acknowledgement_writer.hpp"
#include "events/edi/envelope_reader.hpp"
#include "events/edi/tracking.hpp"
#include "events/support/limits.hpp"

namespace waybill::edi {
namespace {

const std::string isa_segment =
    "ISA*00*          *00*          *ZZ*US             *ZZ*THEM           "
    "*270108*1200*U*00401*000000009*0*P*>~";
const std::string x12_order =
    isa_segment +
    "GS*PO*US*THEM*20270108*1200*7*X*004010~ST*850*0001~BEG*00~SE*3*0001~GE*1*7~IEA*1*000000009~";
const std::string edifact_order =
    "UNB+UNOC:3+US+THEM+270108:1200+R9'UNH+1+ORDERS:D:96A:UN'FTX+a?'b?\?'UNT+3+1'UNZ+1+R9'";

std::string replace_text(std::string_view text, std::string_view before, std::string_view after) {
  return absl::StrReplaceAll(std::string(text), {{std::string(before), std::string(after)}});
}

/// Such as "9[PO 7: 1]" for each interchange, and then the error.
std::string summarize_envelopes(std::string_view document) {
  const Envelopes envelopes = read_envelopes(document);
  std::string text;
  for (const Interchange& interchange : envelopes.interchanges) {
    text += normalize_control_number(interchange.control_number);
    for (const Group& group : interchange.groups)
      text += fmt::format("[{} {}: {}]", group.functional_id, group.control_number, group.message_count);
  }
  return text + envelopes.error;
}

std::string wrap_lines(std::string_view text, std::size_t width) {
  std::string wrapped;
  for (std::size_t offset = 0; offset < text.size(); offset += width)
    wrapped.append(text.substr(offset, width)).append("\r\n");
  return wrapped;
}

/// `segments` are those between the header and the trailer.
std::string make_x12_acknowledgement(std::string_view segments) {
  return fmt::format("{}GS*FA*THEM*US*20270108*1200*1*X*004010~ST*997*1~{}SE*{}*1~GE*1*1~IEA*1*9~",
                     isa_segment, segments, std::ranges::count(segments, '~') + 2);
}

std::string make_contrl(std::string_view segments) {
  return fmt::format("UNB+UNOC:3+THEM+US+270108:1200+1'UNH+1+CONTRL:D:3:UN'{}UNT+{}+1'UNZ+1+1'", segments,
                     std::ranges::count(segments, '\'') + 2);
}

std::string make_ta1(std::string_view result) {
  return fmt::format("{}TA1*000000009*270108*1200*{}~IEA*0*9~",
                     replace_text(isa_segment, "US             *ZZ*THEM", "THEM           *ZZ*US  "), result);
}

/// The status of a delivery of `document`, after each of `responses` has arrived.
std::string get_status_after(std::string_view document, std::initializer_list<std::string> responses) {
  Tracking tracking = make_delivery_tracking(read_envelopes(document), 1).value();
  for (const std::string& response : responses) {
    const Envelopes envelopes = read_envelopes(response);
    BOOST_TEST(envelopes.error == "");
    for (const Verdict& verdict : envelopes.verdicts) add_verdict(tracking, verdict);
  }
  return EnumNameAcknowledgementStatus(get_delivery_status(tracking));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(edi_envelopes)

BOOST_AUTO_TEST_CASE(x12_is_read_with_its_declared_separators) {
  for (const std::string& document :
       {x12_order, "\xef\xbb\xbf\r\n" + x12_order + "\r\n\x1a", replace_text(x12_order, "~", "~\r\n"),
        replace_text(x12_order, "~", "\n"), replace_text(x12_order, "~", "\r\n"),
        replace_text(x12_order, "~", "\x85"), replace_text(x12_order, "*", "|"),
        replace_text(x12_order, " ", ""), x12_order.substr(0, x12_order.size() - 1) + "\n"}) {
    BOOST_TEST(starts_with_interchange(document));
    BOOST_TEST(summarize_envelopes(document) == "9[PO 7: 1]");
  }
}

BOOST_AUTO_TEST_CASE(edifact_is_read_with_its_declared_separators_and_release_character) {
  const std::string plain = replace_text(edifact_order, "a?'b?\?", "a");
  for (const std::string& document :
       {edifact_order, "UNA:+.? '\n" + edifact_order,
        absl::StrReplaceAll("UNA:+.? '" + edifact_order, {{":", ";"}, {"+", "|"}, {"?", "!"}, {"'", "~"}}),
        "UNA:+.  '" + replace_text(plain, "FTX+a", "FTX+a?"), replace_text("UNA:+.? '" + plain, "'", "\r\n"),
        absl::StrReplaceAll(plain, {{":", "\x1f"}, {"+", "\x1d"}, {"'", "\x1c"}})})
    BOOST_TEST(summarize_envelopes(document) == "R9[ : 1]");
}

BOOST_AUTO_TEST_CASE(lines_may_be_wrapped_at_any_width) {
  const std::string document = x12_order + "UNA:+.? '" + edifact_order + x12_order;
  for (std::size_t width = 1; width < 130; ++width)
    BOOST_TEST(summarize_envelopes(wrap_lines(document, width)) == "9[PO 7: 1]R9[ : 1]9[PO 7: 1]");
}

BOOST_AUTO_TEST_CASE(each_interchange_has_its_own_separators) {
  BOOST_TEST(summarize_envelopes(replace_text(x12_order, "~", "\n") + "\xef\xbb\xbf" +
                                 replace_text(x12_order, "*", "^") + edifact_order) ==
             "9[PO 7: 1]9[PO 7: 1]R9[ : 1]");
}

BOOST_AUTO_TEST_CASE(binary_data_may_contain_separators) {
  BOOST_TEST(summarize_envelopes(replace_text(x12_order, "BEG*00", "BIN*8*~SE*2*1~")) == "9[PO 7: 1]");
}

BOOST_AUTO_TEST_CASE(error_names_the_segment) {
  using Case = std::pair<std::string, std::string_view>;
  for (const auto& [document, error] : std::initializer_list<Case>{
           {"ISA*00*short~", "segment 1 (ISA): the document ends within this segment"},
           {replace_text(x12_order, "*P*>", "*>"), "segment 1 (ISA): expected 16 elements"},
           {replace_text(x12_order, "*000000009*0", "*X*0"), "segment 1 (ISA): element 13 is \"X\""},
           {std::string("\xff\xfeI\0S\0A\0*\0", 10), "segment 1 (ISA): the text is UTF-16"},
           {replace_text(x12_order, "*7*X", "**X"), "segment 2 (GS): element 6 is \"\""},
           {replace_text(x12_order, "SE*3", "SE*4"), "segment 5 (SE): its count of segments is \"4\""},
           {replace_text(x12_order, "GE*1*7", "GE*1*8"), "segment 6 (GE): its control number is \"8\""},
           {replace_text(x12_order, "SE*3*0001~", ""), "segment 5 (GE): expected SE before this segment"},
           {replace_text(x12_order, "ST*850*0001~", ""), "segment 3 (BEG): expected ST before this segment"},
           {x12_order.substr(0, x12_order.find("IEA")),
            "segment 6 (GE): the document ends here, without IEA"},
           {x12_order + "JUNK", "segment 8 (JUNK): expected ISA or UNB"},
           {"UNA::.? '" + edifact_order, "segment 1 (UNA): its separators must differ"},
           {replace_text(edifact_order, "UNZ+1", "UNZ+2"), "segment 5 (UNZ): its count of messages"},
           {make_x12_acknowledgement("AK1*PO*7~AK9*Q~"), "segment 5 (AK9): AK901 is \"Q\""},
           {make_x12_acknowledgement("AK9*A~"), "segment 5 (SE): the acknowledgement has no valid AK1"},
           {make_contrl("UCI++US+THEM+7'"), "segment 3 (UCI): 0020"}}) {
    BOOST_TEST(starts_with_interchange(document));
    BOOST_TEST(read_envelopes(document).error.substr(0, error.size()) == error);
  }
}

BOOST_AUTO_TEST_CASE(limits_are_enforced) {
  const auto repeat_order = [](std::size_t count) {
    std::string document;
    while (count--) document += edifact_order;
    return read_envelopes(document);
  };
  BOOST_TEST(repeat_order(limits::envelopes_max).error == "");
  BOOST_TEST(repeat_order(limits::envelopes_max + 1).error.ends_with("more than 10000 interchanges"));
  BOOST_TEST(!make_delivery_tracking(repeat_order(limits::tracked_envelopes_max), 1)->is_incomplete);
  BOOST_TEST(make_delivery_tracking(repeat_order(limits::tracked_envelopes_max + 1), 1)->is_incomplete);
}

BOOST_AUTO_TEST_CASE(x12_verdict_decides_the_status) {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const auto& [segments, status] :
       std::initializer_list<Case>{{"AK1*PO*007~AK9*A*1*1*1~", "ACCEPTED"},
                                   {"AK1*PO*7~AK9*E*1*1*1~", "ACCEPTED_WITH_ERRORS"},
                                   {"AK1*PO*7~AK9*E*2*2*1~", "PARTIALLY_ACCEPTED"},
                                   {"AK1*PO*7~AK9*P*1*1*0~", "REJECTED"},
                                   {"AK1*PO*7~AK9*X*1*1*0~", "REJECTED"},
                                   {"AK1*IN*7~AK9*A*1*1*1~", "AWAITING"},
                                   {"AK1*PO*9~AK9*A*1*1*1~", "AWAITING"}})
    BOOST_TEST(get_status_after(x12_order, {make_x12_acknowledgement(segments)}) == status);
}

BOOST_AUTO_TEST_CASE(contrl_decides_the_status) {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const auto& [segments, status] : std::initializer_list<Case>{
           {"UCI+R9+US+THEM+7'", "ACCEPTED"},
           {"UCI+R9+US+THEM+8'", "AWAITING"},
           {"UCI+R9+US+THEM+4+29'", "REJECTED"},
           {"UCI+R9+US+THEM+7'UCF+1+US+THEM+4'", "REJECTED"},
           {"UCI+R9+US+THEM+7'UCM+1+ORDERS:D:96A:UN+4'", "REJECTED"},
           {"UCI+R9+US+THEM+7'UCM+1+ORDERS:D:96A:UN+7'UCS+2+15'", "ACCEPTED_WITH_ERRORS"}})
    BOOST_TEST(get_status_after(edifact_order, {make_contrl(segments)}) == status);
}

BOOST_AUTO_TEST_CASE(latest_verdict_counts_unless_it_rejects_a_duplicate) {
  const std::string accepted = make_x12_acknowledgement("AK1*PO*7~AK9*A*1*1*1~");
  const std::string rejected = make_x12_acknowledgement("AK1*PO*7~AK9*R*1*1*0~");
  BOOST_TEST(get_status_after(x12_order, {accepted, rejected}) == "REJECTED");
  BOOST_TEST(get_status_after(x12_order, {rejected, accepted, rejected}) == "ACCEPTED");
  BOOST_TEST(get_status_after(x12_order, {make_ta1("R*025")}) == "REJECTED");
  const auto make_notice = [](const char* time) { return replace_text(make_ta1("R*025"), "1200", time); };
  BOOST_TEST(get_status_after(x12_order, {accepted, make_notice("1201"), make_notice("1202"),
                                          make_notice("1203"), make_notice("1204"), make_notice("1205")}) ==
             "ACCEPTED");
}

BOOST_AUTO_TEST_CASE(message_quotes_the_errors_without_the_data) {
  const Envelopes envelopes = read_envelopes(make_x12_acknowledgement(
      "AK1*PO*7~AK2*850*1~AK5*A~AK2*850*2~AK3*N1*4**8~AK4*2*93*5*Ann Example~AK5*R*5~AK9*P*2*2*1~"));
  BOOST_TEST(envelopes.verdicts.at(0).message == "AK2*850*2; AK3*N1*4**8; AK4*2*93*5; AK5*R*5; AK9*P*2*2*1");
}

BOOST_AUTO_TEST_CASE(answer_has_the_separators_of_its_interchange) {
  const Interchange interchange = read_envelopes(replace_text(x12_order, "*", "|")).interchanges.at(0);
  BOOST_TEST(
      write_acknowledgement(interchange, 42, 0) ==
      "ISA|00|          |00|          |ZZ|THEM           |ZZ|US             |700101|0000|U|00401|"
      "000000042|0|P|>~GS|FA|THEM|US|19700101|0000|42|X|004010~ST|997|0001~AK1|PO|7~AK2|850|0001~AK5|A~"
      "AK9|A|1|1|1~SE|6|0001~GE|1|42~IEA|1|000000042~");
}

BOOST_AUTO_TEST_CASE(contrl_answers_each_group) {
  const Envelopes envelopes = read_envelopes(
      "UNB+UNOC:4+US+THEM+20270108:1200+R9'UNG+ORDERS+A+B+20270108:1200+G1'UNH+1+ORDERS:D:01B:UN'UNT+2+1'"
      "UNE+1+G1'UNG+ORDERS+A+B+20270108:1200+G2'UNH+2+ORDERS:D:01B:UN'UNT+2+2'UNE+5+G2'UNZ+2+R9'");
  BOOST_TEST(write_acknowledgement(envelopes.interchanges.at(0), 42, 0) ==
             "UNB+UNOC:4+THEM+US+19700101:0000+42'UNH+1+CONTRL:4:1:UN'UCI+R9+US+THEM+7'UCF+G1+A+B+7'"
             "UCM+1+ORDERS:D:01B:UN+7'UCF+G2+A+B+4+29+UNE'UNT+6+1'UNZ+1+42'");
}

BOOST_AUTO_TEST_CASE(control_numbers_rise_from_the_minimum_and_wrap) {
  BOOST_TEST(get_next_control_number(0, 1, 500) == 500U);
  BOOST_TEST(get_next_control_number(700, 1, 500) == 701U);
  BOOST_TEST(get_next_control_number(control_number_max - 2, 2, 500) == control_number_max - 1);
  BOOST_TEST(get_next_control_number(control_number_max - 1, 2, 500) == 500U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::edi
