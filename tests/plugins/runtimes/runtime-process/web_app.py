"""An app for the runtime's tests: web_app.py PORT. It notes each request in the file `requests`."""

import http.server
import pathlib
import socketserver
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        headers = [self.headers.get(name, "-") for name in ("Host", "Rehome-Timer", "Rehome-Due")]
        with open("requests", "a") as notes:
            print(self.command, self.path, *headers, file=notes)
        if self.path == "/hang":
            threading.Event().wait()
        self.close_connection = self.path == "/drop"
        if self.path == "/chunked":
            self.wfile.write(
                b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            self.wfile.write(b"2\r\nok\r\n0\r\n\r\n")
        elif self.path != "/drop":
            status = pathlib.Path("status")
            self.send_response(int(status.read_text()) if status.exists() else 200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    do_GET = do_POST = answer


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
