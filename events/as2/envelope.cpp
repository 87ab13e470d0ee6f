#include "events/as2/envelope.hpp"

#include <array>
#include <utility>

#include "events/as2/ber.hpp"
#include "events/as2/openssl.hpp"

namespace waybill::as2 {
namespace {

/// From the ContentInfo to the EncryptedContentInfo.
constexpr int encrypted_content_depth = 3;

const EVP_CIPHER* get_openssl_cipher(schema::As2Cipher cipher) {
  constexpr std::array getters{EVP_aes_128_cbc, EVP_aes_192_cbc, EVP_aes_256_cbc, EVP_des_ede3_cbc};
  return getters.at(std::to_underlying(cipher))();
}

EVP_CIPHER_CTX* get_cipher_context(BIO* cipher) {
  EVP_CIPHER_CTX* context = nullptr;
  BIO_get_cipher_ctx(cipher, &context);
  return context;
}

void update_cipher(BIO* cipher, std::string_view input, std::string& output) {
  const std::size_t offset = output.size();
  output.resize(offset + input.size() + EVP_MAX_BLOCK_LENGTH);
  int size = 0;
  check_openssl(
      input.empty() || EVP_CipherUpdate(get_cipher_context(cipher), to_unsigned(&output[offset]), &size,
                                        to_unsigned(input.data()), static_cast<int>(input.size())),
      "run the cipher");
  output.resize(offset + size);
}

/// Returns false if the padding is wrong.
bool finish_cipher(BIO* cipher, std::string& output) {
  const ErrorQueueGuard guard;
  std::array<char, EVP_MAX_BLOCK_LENGTH> block{};
  int size = 0;
  if (!EVP_CipherFinal_ex(get_cipher_context(cipher), to_unsigned(block.data()), &size)) return false;
  output.append(block.data(), size);
  return true;
}

/// Returns the DER `element` with a header for `content_size` bytes appended to its last descendant at
/// `depth`.
std::string append_content_header(std::string_view element, int depth, std::uint64_t content_size) {
  const ber::Header header = ber::parse_header(element).value();
  std::string_view children = element.substr(header.size);
  std::string copy;
  while (!children.empty()) {
    const std::string_view child = ber::find_element(children).value();
    children.remove_prefix(child.size());
    copy += depth && children.empty() ? append_content_header(child, depth - 1, content_size)
                                      : std::string(child);
  }
  if (!depth) copy += ber::encode_header(ber::primitive_0_tag, content_size);
  return ber::encode_header(header.tag, copy.size() + content_size) + copy;
}

bool read_envelope_head(ber::CmsCursor& cursor) {
  // The version, any originator's certificates, the recipients, the content's type and the cipher.
  return cursor.enter_content_info() && cursor.copy_element() &&
         (!cursor.is_at(ber::constructed_0_tag) || cursor.skip_element()) && cursor.copy_element() &&
         cursor.enter_element(ber::sequence_tag) && cursor.copy_element() && cursor.copy_element();
}

const Certificate& find_recipient(CMS_ContentInfo* cms, const Certificates& certificates) {
  STACK_OF(CMS_RecipientInfo)* const recipients = CMS_get0_RecipientInfos(cms);
  for (int index = 0; index < sk_CMS_RecipientInfo_num(recipients); ++index) {
    for (const Certificate& certificate : certificates) {
      if (CMS_RecipientInfo_ktri_cert_cmp(sk_CMS_RecipientInfo_value(recipients, index),
                                          certificate.x509.get()) == 0)
        return certificate;
    }
  }
  throw Error("the message is encrypted for a certificate other than the receiver's",
              modifier::decryption_failed);
}

class Decryptor final : public Sink {
 public:
  Decryptor(const std::string& head, const Certificates& certificates, SinkPtr next)
      : next_(std::move(next)) {
    const ErrorQueueGuard guard;
    const CmsPtr cms = parse_cms(head);
    if (!cms || OBJ_obj2nid(CMS_get0_type(cms.get())) != NID_pkcs7_enveloped)
      throw Error("the encrypted content is not CMS EnvelopedData", modifier::decryption_failed);
    const Certificate& recipient = find_recipient(cms.get(), certificates);
    // If RSA fails, OpenSSL continues with a random key.
    if (CMS_decrypt_set1_pkey(cms.get(), recipient.private_key.get(), recipient.x509.get()))
      cipher_.reset(CMS_dataInit(cms.get(), nullptr));
    if (!cipher_ || EVP_CIPHER_CTX_get_mode(get_cipher_context(cipher_.get())) != EVP_CIPH_CBC_MODE)
      throw Error("the cipher is not supported; use AES or 3DES in CBC mode", modifier::decryption_failed);
  }

  void write(std::string_view bytes) override {
    plaintext_.clear();
    update_cipher(cipher_.get(), bytes, plaintext_);
    next_->write(plaintext_);
  }

  void finish() override {
    plaintext_.clear();
    if (!finish_cipher(cipher_.get(), plaintext_)) throw make_decryption_error();
    next_->write(plaintext_);
    next_->finish();
  }

 private:
  const SinkPtr next_;
  BioPtr cipher_;
  std::string plaintext_;
};

}  // namespace

Encryptor::Encryptor(const Certificate& recipient, schema::As2Cipher cipher, std::uint64_t plaintext_size)
    : cipher_(nullptr, BIO_free_all) {
  const ErrorQueueGuard guard;
  const CmsPtr cms(
      CMS_encrypt(nullptr, nullptr, get_openssl_cipher(cipher), CMS_BINARY | CMS_DETACHED | CMS_PARTIAL));
  check_openssl(cms && CMS_add1_recipient_cert(cms.get(), recipient.x509.get(), 0), "encrypt");
  cipher_.reset(CMS_dataInit(cms.get(), nullptr));
  check_openssl(cipher_ != nullptr, "encrypt");
  const std::uint64_t block_size = EVP_CIPHER_get_block_size(get_openssl_cipher(cipher));
  const std::uint64_t ciphertext_size = (plaintext_size / block_size + 1) * block_size;
  head_ = append_content_header(encode_cms(*cms), encrypted_content_depth, ciphertext_size);
  size_ = head_.size() + ciphertext_size;
}

void Encryptor::write(std::string_view plaintext, std::string& output) {
  output += std::exchange(head_, {});
  update_cipher(cipher_.get(), plaintext, output);
}

void Encryptor::finish(std::string& output) {
  output += std::exchange(head_, {});
  check_openssl(finish_cipher(cipher_.get(), output), "encrypt");
}

SinkPtr make_decryptor(const Certificates& recipients, SinkPtr next) {
  return ber::make_content_reader(read_envelope_head,
                                  [&recipients, next = std::move(next)](const std::string& head) mutable {
                                    return std::make_unique<Decryptor>(head, recipients, std::move(next));
                                  });
}

Error make_decryption_error() {
  return Error("the message does not decrypt to a MIME entity", modifier::decryption_failed);
}

}  // namespace waybill::as2
