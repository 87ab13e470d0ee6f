// Decodes the private key of an SFTP login.
#pragma once

#include <memory>
#include <string>

struct ssh_key_struct;

namespace waybill::delivery {

using SshKey = std::unique_ptr<ssh_key_struct, void (*)(ssh_key_struct*)>;

/// Returns the first private key block of `text`, or an empty string if there is none. Throws
/// std::invalid_argument if the block's decryption cost exceeds the limit for a key given to the API.
std::string extract_checked_key_block(const std::string& text);

/// Accepts the OpenSSH, PEM and PKCS #8 formats, with any decryption cost: a stored key may predate the
/// limit. Throws std::invalid_argument with the rule that `text` breaks.
SshKey import_private_key(const std::string& text, const std::string& passphrase);

}  // namespace waybill::delivery
