module my-pager

go 1.19
