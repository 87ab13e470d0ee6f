// The syntax of a request's target URI (RFC 9112, section 3.2).
#pragma once

#include <string>
#include <string_view>

namespace waybill::http {

/// Whether `host` is `uri-host [ ":" port ]` of RFC 3986, which may be empty.
bool is_valid_host(std::string_view host);

/// Returns the path and query of an absolute-form `target`, and the `*` of OPTIONS unchanged. Throws a 400
/// for any other form.
std::string convert_to_origin_form(std::string_view method, std::string_view target);

}  // namespace waybill::http
