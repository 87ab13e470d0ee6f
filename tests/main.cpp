#define BOOST_TEST_MODULE waybill
#include <boost/test/unit_test.hpp>
