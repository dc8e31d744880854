find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(anyshape_tests ${test_sources})
# Tests spend their time in the library, and build three times faster unoptimised.
target_compile_options(anyshape_tests PRIVATE -O0)
target_link_libraries(anyshape_tests PRIVATE anyshape_internal GTest::gmock_main rapidcheck)
add_test(NAME anyshape_tests COMMAND anyshape_tests --gtest_brief=1)
