waybill_test(as2_codec waybill_as2 OpenSSL::Crypto)
