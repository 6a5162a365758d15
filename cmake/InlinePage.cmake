# cmake -DPAGE=index.html -DDAGRE=dagre.js -DNAME=symbol -DOUTPUT=file.cpp -P InlinePage.cmake
# Defines glassine::NAME as the page's text, with the style sheets and scripts that it names inlined.

get_filename_component(folder ${PAGE} DIRECTORY)
file(READ ${PAGE} page)

function(inline tag pattern)
  string(REGEX MATCHALL "${pattern}" references "${page}")
  foreach(reference IN LISTS references)
    string(REGEX REPLACE "${pattern}" "\\1" name "${reference}")
    file(READ ${folder}/${name} text)
    string(REPLACE "${reference}" "<${tag}>\n${text}</${tag}>" page "${page}")
  endforeach()
  set(page "${page}" PARENT_SCOPE)
endfunction()

inline(style [[<link rel="stylesheet" href="([^"]+)">]])
inline(script [[<script src="([^"]+)"></script>]])

# It is a module, and the page's scripts are plain ones that share a scope. Its indentation would
# add a third to it in every report.
file(READ ${DAGRE} dagre)
file(READ ${folder}/dagre-licence.txt licence)
string(REGEX REPLACE "\nexport [^\n]*" "" dagre "${dagre}")
string(REGEX REPLACE "\n +" "\n" dagre "${dagre}")
string(REPLACE "<!-- dagre -->" "<script>\n/*\n${licence}*/\n\"use strict\";${dagre}</script>" page "${page}")

file(WRITE ${OUTPUT}
  "namespace glassine {\nextern const char *const ${NAME} = R\"page(${page})page\";\n}\n")
