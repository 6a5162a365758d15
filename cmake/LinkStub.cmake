# Makes a stand-in for a shared library: its name and its symbols' current versions, with no code.
# usage: cmake -DNM=... -DLLD=... -DCC=... -DTARGET_FLAG=--target=... -DLIBRARY=.../libc.so.6
#          -DOUTPUT=... -P LinkStub.cmake

execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
# "@@" marks the version that a new program binds to. Those of type A are the versions themselves.
string(REGEX MATCHALL "[B-Za-z] [A-Za-z0-9_]+@@GLIBC_[0-9.]+" symbols "${listing}")

foreach(symbol IN LISTS symbols)
  string(REGEX MATCH "(.) (.+)@@(.+)" _ ${symbol})
  set(name ${CMAKE_MATCH_2})
  list(APPEND versions ${CMAKE_MATCH_3})
  string(APPEND names_${CMAKE_MATCH_3} "${name}; ")
  set(type object)
  if(CMAKE_MATCH_1 MATCHES "[TWi]")
    set(type function)
  endif()
  string(APPEND assembly ".globl ${name}\n.type ${name}, %${type}\n${name}:\n")
endforeach()

list(REMOVE_DUPLICATES versions)
foreach(version IN LISTS versions)
  string(APPEND script "${version} { ${names_${version}}};\n")
endforeach()

file(WRITE ${OUTPUT}.s "${assembly}")
file(WRITE ${OUTPUT}.map "${script}")
cmake_path(GET LIBRARY FILENAME soname)
execute_process(COMMAND ${CC} ${TARGET_FLAG} -Qunused-arguments -c ${OUTPUT}.s -o ${OUTPUT}.o
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLD} -shared --strip-all -soname ${soname}
  --version-script ${OUTPUT}.map ${OUTPUT}.o -o ${OUTPUT} COMMAND_ERROR_IS_FATAL ANY)
