find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
                    arrays.cpp dlpack.cpp module.cpp page_watch.cpp weight_watch.cpp)
target_link_libraries(_native PRIVATE anyshape_internal Python::NumPy)

if(SKBUILD)
  install(TARGETS _native DESTINATION anyshape)
  install(TARGETS anyshape_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # Beside the package's sources, so that a checkout runs with python/ on the path.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/anyshape)
endif()
