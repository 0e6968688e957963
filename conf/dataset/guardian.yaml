defaults:
  - /schema/dataset/guardian@_here_
  - _self_

#: a saved export, as CSV or as the API's JSON; null fetches articles with the key in
#: GUARDIAN_API_KEY
path: null
#: the sections that form the classes, such as [sport,politics]; an empty list takes every section
#: of an export
sections: []
#: the first day to fetch, such as 2018-03-01
from_date: null
#: the last day to fetch, such as 2018-05-30
to_date: null
#: add each article's text to its headline
body: false
#: remove endings such as " | Author" and "– as it happened" from headlines, since they give the
#: section away
strip_cues: true
#: the address of the Guardian's API
url: https://content.guardianapis.com/search
