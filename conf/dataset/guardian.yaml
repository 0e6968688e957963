defaults:
  - /schema/dataset/guardian@_here_
  - _self_

path: null # a saved export, CSV or API JSON; null fetches with GUARDIAN_API_KEY
sections: [] # the classes, such as [sport,politics]; empty takes all of an export
from_date: null # the first day to fetch, such as 2018-03-01
to_date: null # the last
body: false # add the article's text to its headline
strip_cues: true # cut " | Author" and "– as it happened" from the end of headlines
url: https://content.guardianapis.com/search # the API's address
