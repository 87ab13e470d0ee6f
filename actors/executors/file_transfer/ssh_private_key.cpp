#include "actors/executors/file_transfer/ssh_private_key.hpp"

#include <stdexcept>

#include <fmt/format.h>
#include <libssh/libssh.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "actors/executors/file_transfer/ssh_encoding.hpp"

namespace waybill::delivery {
namespace {

// Decryption blocks the caller, and the key file sets its cost. Each limit is about a second.
constexpr std::uint32_t bcrypt_round_count_max = 128;
constexpr long pbkdf2_iteration_count_max = 1'000'000;

/// The layout is in OpenSSH's PROTOCOL.key.
bool is_openssh_cost_acceptable(std::string_view bytes) try {
  SshDecoder key(bytes);
  key.read_bytes(sizeof "openssh-key-v1");
  key.read_string();  // The cipher.
  if (key.read_string() == "none") return true;
  SshDecoder options(key.read_string());
  options.read_string();  // The salt.
  return options.read_integer() <= bcrypt_round_count_max;
} catch (const std::out_of_range&) {
  return false;
}

template <class Parameters>
auto unpack_parameters(const X509_ALGOR* algorithm, int expected_nid, const ASN1_ITEM* item,
                       void (*free)(Parameters*)) {
  const bool matches = algorithm && OBJ_obj2nid(algorithm->algorithm) == expected_nid;
  void* const parameters = matches ? ASN1_TYPE_unpack_sequence(item, algorithm->parameter) : nullptr;
  return std::unique_ptr<Parameters, void (*)(Parameters*)>(static_cast<Parameters*>(parameters), free);
}

bool is_pkcs8_cost_acceptable(const unsigned char* bytes, long size) {
  const std::unique_ptr<X509_SIG, void (*)(X509_SIG*)> key(d2i_X509_SIG(nullptr, &bytes, size),
                                                           X509_SIG_free);
  const X509_ALGOR* scheme = nullptr;
  if (key) X509_SIG_get0(key.get(), &scheme, nullptr);
  const auto pbes2 = unpack_parameters(scheme, NID_pbes2, ASN1_ITEM_rptr(PBE2PARAM), PBE2PARAM_free);
  const auto pbkdf2 = unpack_parameters(pbes2 ? pbes2->keyfunc : nullptr, NID_id_pbkdf2,
                                        ASN1_ITEM_rptr(PBKDF2PARAM), PBKDF2PARAM_free);
  const long iteration_count = pbkdf2 ? ASN1_INTEGER_get(pbkdf2->iter) : 0;
  return iteration_count > 0 && iteration_count <= pbkdf2_iteration_count_max;
}

}  // namespace

std::string extract_checked_key_block(const std::string& text) {
  const auto free_buffer = [](void* buffer) { OPENSSL_free(buffer); };
  using Buffer = std::unique_ptr<void, decltype(free_buffer)>;
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.data(), text.size()), BIO_free);
  const std::unique_ptr<BIO, int (*)(BIO*)> output(BIO_new(BIO_s_mem()), BIO_free);
  char *name = nullptr, *header = nullptr;
  unsigned char* bytes = nullptr;
  for (long size = 0; PEM_read_bio(input.get(), &name, &header, &bytes, &size);) {
    const Buffer buffers[]{Buffer(name), Buffer(header), Buffer(bytes)};
    const std::string_view label = name;
    if (!label.ends_with("PRIVATE KEY")) continue;
    if ((label == "OPENSSH PRIVATE KEY" &&
         !is_openssh_cost_acceptable({reinterpret_cast<char*>(bytes), static_cast<std::size_t>(size)})) ||
        (label == "ENCRYPTED PRIVATE KEY" && !is_pkcs8_cost_acceptable(bytes, size))) {
      ERR_clear_error();
      throw std::invalid_argument(
          fmt::format("must be encrypted with at most {} bcrypt rounds or {} PBKDF2 iterations; encrypt it "
                      "again with ssh-keygen -p",
                      bcrypt_round_count_max, pbkdf2_iteration_count_max));
    }
    PEM_write_bio(output.get(), name, header, bytes, size);
    break;
  }
  std::string block(BIO_ctrl_pending(output.get()), '\0');
  BIO_read(output.get(), block.data(), block.size());
  ERR_clear_error();
  return block;
}

SshKey import_private_key(const std::string& text, const std::string& passphrase) {
  ssh_key key = nullptr;
  // With a null passphrase, OpenSSL would prompt on the terminal.
  const int result = ssh_pki_import_privkey_base64(text.c_str(), passphrase.c_str(), nullptr, nullptr, &key);
  ERR_clear_error();
  if (result == SSH_OK) return {key, ssh_key_free};
  throw std::invalid_argument(
      passphrase.empty()
          ? "must be an RSA, ECDSA or Ed25519 private key; if it is encrypted, set auth.passphrase"
          : "cannot be decrypted with auth.passphrase, or is not an RSA, ECDSA or Ed25519 private key");
}

}  // namespace waybill::delivery
