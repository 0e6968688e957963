sections: [sport, politics]
from_date: "2018-03-01"
to_date: "2018-05-30"
strip_cues: false
