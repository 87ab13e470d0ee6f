// A delivery's own HTTP headers. They may be secrets, so they are stored as a payload and never in an event.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/entity_generated.h"

namespace waybill {

using HeaderList = std::vector<std::unique_ptr<schema::AttributeT>>;

/// One `Name:value` line for each header. No name may contain a colon, and no value a line break.
std::string encode_headers(const HeaderList& headers);
HeaderList decode_headers(std::string_view payload);

/// Whether the partner's `headers` or `auth` set the header `name`, in any letter case.
bool is_partner_header(const schema::PartnerT& partner, std::string_view name);
/// Throws a RequestError, whose detail begins with the field's name, unless `partner` can receive `headers`.
void check_delivery_headers(const HeaderList& headers, const schema::PartnerT& partner);

}  // namespace waybill
