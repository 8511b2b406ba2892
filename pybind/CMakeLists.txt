cmake_minimum_required(VERSION 3.26)
project(trimtab_native C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)

set(ROOT ${CMAKE_CURRENT_SOURCE_DIR}/..)
file(GLOB CORE_FOLDERS ${ROOT}/csrc/*)
file(GLOB SOURCES ${ROOT}/csrc/*/*.c ${ROOT}/pybind/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/tt_control.c$") # tt_host_control.c includes it
file(GLOB HEADERS ${ROOT}/csrc/*/*.h ${ROOT}/pybind/*.h)

add_custom_command(
  OUTPUT _native.c
  COMMAND Python::Interpreter ${ROOT}/pybind/generate.py _native.c
  DEPENDS ${ROOT}/pybind/generate.py ${HEADERS})

Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI _native.c ${SOURCES})
target_include_directories(_native PRIVATE ${CORE_FOLDERS} ${ROOT}/pybind)
set_target_properties(_native PROPERTIES C_STANDARD 99 C_VISIBILITY_PRESET hidden)
if(NOT MSVC)
  target_compile_options(_native PRIVATE -fno-math-errno -Wno-psabi)
  # At -O3 the tick is no faster, and takes twice as long to compile.
  set_source_files_properties(${ROOT}/pybind/tt_host_control.c ${ROOT}/pybind/tt_host_control_avx2.c
                              PROPERTIES COMPILE_OPTIONS -O2)
endif()

install(TARGETS _native DESTINATION trimtab)
# Firmware builds and exports compile these sources on the user's machine.
foreach(FOLDER csrc firmware pybind)
  install(DIRECTORY ${ROOT}/${FOLDER} DESTINATION trimtab/_sources OPTIONAL
          PATTERN __pycache__ EXCLUDE)
endforeach()
