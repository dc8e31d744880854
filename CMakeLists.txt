cmake_minimum_required(VERSION 3.22)
project(anyshape VERSION 0.1.0 LANGUAGES CXX)

option(ANYSHAPE_PYTHON "Build the Python extension" OFF)
option(ANYSHAPE_TESTS "Build the C++ tests and example" OFF)
option(ANYSHAPE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the kernels gain from -O3, and they ask for it below.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-sign-compare -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                    $<$<BOOL:${ANYSHAPE_WERROR}>:-Werror>
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>) # GCC 12 misfires on std::string.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Threads REQUIRED)
find_program(FLATC flatc REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/engine_file_generated.h
                   COMMAND ${FLATC} --cpp -o ${generated} ${PROJECT_SOURCE_DIR}/src/runtime/engine_file.fbs
                   DEPENDS src/runtime/engine_file.fbs)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")
add_library(anyshape STATIC ${library_sources} ${generated}/engine_file_generated.h)
add_library(anyshape::anyshape ALIAS anyshape)
target_compile_features(anyshape PUBLIC cxx_std_20)
target_compile_definitions(anyshape PRIVATE ANYSHAPE_VERSION="${PROJECT_VERSION}")
target_include_directories(anyshape PUBLIC include PRIVATE src)
target_include_directories(anyshape SYSTEM PRIVATE ${generated})
target_link_libraries(anyshape PRIVATE fmt::fmt hwy::hwy Threads::Threads ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
file(GLOB simd_sources CONFIGURE_DEPENDS src/cpu/simd/*.cpp)
set_source_files_properties(src/base/strided.cpp ${simd_sources} src/ir/functions.cpp
                            src/ir/ops/quantize_rows.cpp src/quantize/panels.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
# Kernels ask for fused multiply-adds where they want them. Elsewhere they round as the model does.
set_property(SOURCE ${simd_sources} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
# Lets loops that compare floats become vector code.
set_property(SOURCE src/quantize/panels.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)

# For the parts of this project that use the library's own headers.
add_library(anyshape_internal INTERFACE)
target_include_directories(anyshape_internal INTERFACE src)
target_link_libraries(anyshape_internal INTERFACE anyshape fmt::fmt)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(anyshape_cli ${cli_sources})
set_target_properties(anyshape_cli PROPERTIES OUTPUT_NAME anyshape)
target_link_libraries(anyshape_cli PRIVATE anyshape_internal CLI11::CLI11 ${ZIP_LIBRARY})

if(ANYSHAPE_PYTHON)
  add_subdirectory(python/native)
endif()
if(ANYSHAPE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_executable(run_engine examples/run_engine.cpp)
  target_link_libraries(run_engine PRIVATE anyshape::anyshape)
  add_executable(time_calls benchmarks/time_calls.cpp)
  target_link_libraries(time_calls PRIVATE anyshape::anyshape)
endif()
