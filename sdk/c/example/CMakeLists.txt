cmake_minimum_required(VERSION 3.20)
project(pile LANGUAGES C CXX)

add_subdirectory(.. fogline)

add_executable(pile pile.cpp)
target_compile_features(pile PRIVATE cxx_std_17)
target_link_libraries(pile PRIVATE fogline::static)
