FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source \
    && rm -r /source \
    && useradd --create-home bootfit

# The home folder holds the compiled kernels, and the SQLite file if no database is set.
USER bootfit
WORKDIR /home/bootfit
ENV PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["bootfit", "serve", "--host", "0.0.0.0"]
