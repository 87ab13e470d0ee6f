#include "actors/executors/file_transfer/remote_directory.hpp"

namespace waybill::delivery {

std::unique_ptr<RemoteDirectory> open_remote_directory(const ConnectionContext& context) {
  return context.endpoint.url.scheme == "sftp" ? open_sftp_directory(context) : open_ftp_directory(context);
}

}  // namespace waybill::delivery
