# In your own CMakeLists.txt: add_subdirectory(THIS_FOLDER), target_link_libraries(YOURS NAME).
# Each loop in this folder is a library, and its NAME is trimtab unless you gave it another.
cmake_minimum_required(VERSION 3.13)
project(trimtab C)

file(GLOB loops CONFIGURE_DEPENDS *_loop.cmake)
foreach(loop IN LISTS loops)
  include("${loop}")
endforeach()
